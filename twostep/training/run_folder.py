"""An output folder that remembers its settings, so that the same command resumes it and no other does."""

import json
from pathlib import Path
from typing import Any

from twostep.base.errors import TwostepError, blaming
from twostep.base.files import claim_output_folder, read_text, remove_partial_files, write_file

SETTINGS_FILE = "settings.json"


def claim_or_resume(out: Path, settings: dict[str, Any], *inputs: Path, record: str = SETTINGS_FILE) -> None:
    """Start a run in a new or empty folder, or accept the folder of a run with these same settings."""
    text = json.dumps(settings, indent=2, ensure_ascii=False, default=str)
    if not (out / record).is_file():
        write_file(claim_output_folder(out, *inputs) / record, text + "\n")
        return
    with blaming(out / record, "cannot read it"):
        earlier = dict(json.loads(read_text(out / record)))
    for key, value in json.loads(text).items():
        if earlier.get(key, value) != value:
            raise TwostepError(
                f"{out}: holds a run whose {key} is {earlier[key]}, not {value}; "
                "repeat its command to resume it, or choose a new folder"
            )
    remove_partial_files(out)
