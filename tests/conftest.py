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
