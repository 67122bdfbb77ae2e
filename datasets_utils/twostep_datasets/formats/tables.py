"""CSV files as spreadsheets and labelling tools save them."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from twostep.base.errors import TwostepError

_TITLE_ROWS = 10  # that may stand above a table's header


def csv_rows(path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """Line numbers and stripped cells, without empty rows. Read as a stream: such files reach gigabytes."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield reader.line_num, cells
        except UnicodeDecodeError:
            raise TwostepError(f"{path}: not UTF-8 text; save it as UTF-8") from None
        except csv.Error as error:
            raise TwostepError(f"{path}, line {reader.line_num}: {error}") from None


def table(path: Path, columns: Collection[str]) -> Iterator[tuple[str, dict[str, str]]] | None:
    """Each row's place and its cells by lower-case heading, or None if the file lacks one of `columns`."""
    for delimiter in ",;\t":
        rows = csv_rows(path, delimiter)
        for _, cells in islice(rows, _TITLE_ROWS + 1):
            if set(columns) <= set(header := [cell.lower() for cell in cells]):
                return _by_heading(path, header, rows)
    return None


def _by_heading(
    path: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[str, dict[str, str]]]:
    if repeated := [name for name, uses in Counter(header).items() if name and uses > 1]:
        raise TwostepError(f"{path}: two columns are named '{repeated[0]}'")
    for line, cells in rows:
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise TwostepError(f"{path}, line {line}: has {len(cells)} fields, and the header {len(header)}")
        yield f"{path}, line {line}", dict(zip(header, cells, strict=False))
