"""Writing a new classifier plugin: an installable package with a test and a second stage to try it in."""

import re
from pathlib import Path

from jinja2 import StrictUndefined, Template

from twostep.base.errors import TwostepError
from twostep.base.files import claim_output_folder, read_text, write_file
from twostep.registry import CLASSIFIERS, package_of

_TEMPLATES = Path(__file__).parent / "templates" / "plugin"


def write_plugin(name: str, folder: Path) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise TwostepError(f"'{name}' cannot name a plugin; use letters and digits, as in day-night")
    words = re.split("[-_]", name.lower())
    names = {
        "name": name,
        "package": "-".join(["twostep", *words, "plugin"]),
        "module": "_".join(["twostep", *words, "plugin"]),
        "class_name": "".join(map(str.capitalize, [*words, "classifier"])),
    }
    for entry in CLASSIFIERS.installed():
        if entry.name == name:
            raise TwostepError(f"{package_of(entry)} already offers a plugin named '{name}'; choose another")
    claim_output_folder(folder)
    for template in _TEMPLATES.rglob("*.jinja"):
        target = template.relative_to(_TEMPLATES).as_posix().removesuffix(".jinja")
        text = Template(read_text(template), undefined=StrictUndefined, keep_trailing_newline=True)
        write_file(folder / target.replace("MODULE", names["module"]), text.render(names))
