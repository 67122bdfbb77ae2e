import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep converted models out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWOSTEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Run each test in its own empty folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def toys(monkeypatch):
    """Install the toy plugins, for child processes too, and give the classifier's class with its log."""
    folder = str(Path(__file__).parent / "toys")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    from toy_plugins import Table

    Table.loads.clear()
    Table.batches.clear()
    return Table
