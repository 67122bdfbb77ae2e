"""The folder of a run: claimed afresh, or found again to resume."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twostep.base.errors import TwostepError, blaming, listing
from twostep.base.files import PARTIAL_PREFIX, claim_run_folder, remove_partial_files, write_file
from twostep.base.run_files import COCO_FILE, CSV_FILE, RESULTS_FILE, RUN_FILE, SUMMARY_FILE
from twostep.jobs.identity import differences


def find_resumable(project: Path, name: str, identity: Mapping[str, Any]) -> Path | None:
    """The latest of `name`, `name2` and so on that this job was started in, or None if there is none."""
    first = project / name
    numbered = re.compile(re.escape(first.name) + r"([1-9]\d*)?")
    siblings = first.parent.iterdir() if first.parent.is_dir() else ()
    runs = {int(found[1] or 1): path for path in siblings if (found := numbered.fullmatch(path.name))}
    refusal = None
    for _, folder in sorted(runs.items(), reverse=True):
        if not (folder / RUN_FILE).is_file():
            if folder.is_dir() and all(path.name.startswith(PARTIAL_PREFIX) for path in folder.iterdir()):
                return folder  # killed before anything was written
            continue
        with blaming(folder / RUN_FILE, "is damaged"):
            changed = differences(json.loads((folder / RUN_FILE).read_bytes()), identity)
        if not changed:
            return folder
        if "source" in changed:  # another job altogether
            continue
        refusal = refusal or (
            f"{folder}: cannot be resumed, as these differ from when it was started: {listing(changed)}; "
            "undo the change, or start a new run without --resume"
        )
    if refusal:
        raise TwostepError(refusal)
    return None


@contextmanager
def run_folder(
    project: Path, name: str, identity: Mapping[str, Any], exist_ok: bool, resume: bool
) -> Iterator[Path]:
    """The folder to write in, locked against a second run. It holds results only if they are to be kept."""
    earlier = find_resumable(project, name, identity) if resume else None
    folder = earlier or claim_run_folder(project, name, exist_ok)
    with _locked(folder):
        if earlier or (folder / RUN_FILE).exists():
            remove_partial_files(folder)
        if earlier is None:
            for stale in (SUMMARY_FILE, RESULTS_FILE, COCO_FILE, CSV_FILE):
                (folder / stale).unlink(missing_ok=True)
        write_file(folder / RUN_FILE, json.dumps(identity, indent=1) + "\n")
        yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TwostepError(f"{folder}: another run is writing here") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(handle)
