"""Open Images: a CSV row per box, in fractions, and a second CSV that names the classes' codes."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from twostep.base.errors import TwostepError
from twostep_datasets.formats.records import CROWDS, Annotations, Box, Record, numbers
from twostep_datasets.formats.source import Source
from twostep_datasets.formats.tables import csv_rows, table

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_NEEDED = ("imageid", "labelname", *_SIDES)


def files(source: Source) -> Iterator[Path]:
    return (path for path in source.files(".csv") if table(path, _NEEDED))


def read(source: Source) -> Annotations:
    """The files cover millions of photos, so only rows of those that are present are kept."""
    found = Annotations()
    described = _descriptions(source)
    present = {path.stem for path in source.images.paths}
    for path in files(source):
        records: dict[str, Record] = {}
        split = source.split_of(path)
        for where, row in table(path, _NEEDED) or ():
            if (name := row["imageid"]) not in present:
                found.left_out["boxes of images that are not here"] += 1
                continue
            if name not in records:
                records[name] = Record(path, name, split=split, in_fractions=True)
            if (code := row["labelname"]) not in described:
                raise TwostepError(f"{where}: no class-descriptions CSV in {source.folder} names '{code}'")
            if numbers([row.get("isgroupof") or "0"], where) == [1]:
                found.left_out[CROWDS] += 1
            else:
                records[name].boxes.append(Box(described[code], numbers(map(row.get, _SIDES), where)))
        found.records += records.values()
    return found


def _descriptions(source: Source) -> dict[str, str]:
    """Names by code. Where two codes share a name, each name gets its code added."""
    paths = [path for path in source.folder.rglob("*class-descriptions*.csv") if path.name[0] != "."]
    # The short list of classes that have boxes is enough, and has few shared names.
    paths = [path for path in paths if "boxable" in path.name] or paths
    names = {cells[0]: cells[1] for path in paths for _, cells in csv_rows(path) if len(cells) > 1}
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 else f"{name} ({code})" for code, name in names.items()}
