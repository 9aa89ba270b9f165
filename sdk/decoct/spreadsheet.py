"""CSV that a spreadsheet opens as it is meant."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import IO


def write_rows(output: IO[str], rows: Iterable[Sequence[object]]) -> None:
    csv.writer(output).writerows(
        [as_text(each) if isinstance(each, str) else each for each in row] for row in rows
    )


def write_csv(file: Path, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with file.open("w", encoding="utf-8", newline="") as output:
        write_rows(output, chain([head], rows))


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return (
        f"'{cell}"
        if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
        else cell
    )
