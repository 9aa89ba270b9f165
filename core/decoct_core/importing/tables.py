"""Label tables, as a spreadsheet saves them. The column of files is known by its names, not its heading."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from decoct.errors import DecoctError
from decoct_core.importing.layout import split_in, split_named

LABEL_HEADINGS = ("label", "labels", "class", "class name", "category", "target", "y")
_SPLIT_HEADINGS = ("split", "set", "subset", "partition")
_NO_VALUE = re.compile(r"NA|(?i:nan|n/a|null)|#(N/A|[A-Z/0]+[!?])")  # as R, pandas and spreadsheets write it
_PROBED_ROWS = 200

# From a cell to the image that it names, if any.
FindImage = Callable[[str], int | None]


class Line(NamedTuple):
    where: str
    file: str
    image: int | None
    label: str
    split: str | None
    given: str | None  # where `label` is only an audit's suggestion: what the image had then


def read_table(
    content: bytes, name: str, find: FindImage, headings: Sequence[str] = LABEL_HEADINGS
) -> Iterator[Line]:
    """Nothing, if it names none of the images."""
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    try:
        rows, file_column = _rows_and_file_column(text, find)
    except csv.Error as error:
        raise DecoctError(f"{name} cannot be read as a table: {error}") from error
    if file_column is None:
        return
    filled = [(number, row) for number, row in rows if row[file_column]]
    first = next(index for index, (_, row) in enumerate(filled) if _names_an_image(row[file_column], find))
    wanted = [
        index for index, (_, row) in enumerate(filled[:first]) if set(map(_heading, row)) & set(headings)
    ]
    start = wanted[-1] + 1 if wanted else first
    head = [_heading(cell) for cell in filled[start - 1][1]] if start else []
    body = [(number, row) for number, row in filled[start:] if [_heading(cell) for cell in row] != head]
    split_column = next((head.index(each) for each in _SPLIT_HEADINGS if each in head), None)
    label_column = _label_column(name, head, headings, [row for _, row in body], {file_column, split_column})

    given_column = head.index("given") if "given" in head and head[label_column] == "suggested" else None

    for number, row in body:
        where, split = f"{name}, line {number}", split_in(name.rpartition("/")[2])
        if split_column is not None and row[split_column] and not (split := split_named(row[split_column])):
            raise DecoctError(f"{where}: the split {row[split_column]!r} is not train, val or test")
        try:
            label = "" if _NO_VALUE.fullmatch(row[label_column]) else row[label_column]
            given = None if given_column is None else row[given_column]
            yield Line(where, row[file_column], find(row[file_column]), label, split, given)
        except AmbiguousName as error:
            raise DecoctError(f"{where}: {error}") from None


class AmbiguousName(Exception):
    """Several images fit it."""


def _names_an_image(cell: str, find: FindImage) -> bool:
    try:
        return bool(cell) and find(cell) is not None
    except AmbiguousName:
        return True


def _rows_and_file_column(text: str, find: FindImage) -> tuple[list[tuple[int, list[str]]], int | None]:
    """Under the delimiter, and in the column, with which the most images are named."""

    def rows(delimiter: str, most: int | None = None) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        read = [
            (reader.line_num, [cell.strip() for cell in row])
            for _, row in zip(range(most or len(text)), reader, strict=False)
        ]
        width = max((len(row) for _, row in read), default=0)
        return [(number, row + [""] * (width - len(row))) for number, row in read]

    def candidates(delimiter: str) -> Iterator[tuple[float, bool, str, int]]:
        columns = list(zip(*(row for _, row in rows(delimiter, _PROBED_ROWS)), strict=True))
        for number, column in enumerate(columns):
            named = len({cell for cell in column if _names_an_image(cell, find)})
            # Where files are called 0, 1, 2, a column that merely counts the rows names them all too.
            yield named / 2 if _counts_rows(column) else named, len(columns) > 1, delimiter, number

    named, _, delimiter, number = max(
        (each for sign in ",;\t|" for each in candidates(sign)), default=(0, False, "", 0)
    )
    return (rows(delimiter), number) if named else ([], None)


def _counts_rows(column: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in column if cell.isascii() and cell.isdigit() and len(cell) < 10]
    return len(numbers) > len(column) / 2 and all(a < b for a, b in pairwise(numbers))


def _heading(cell: str) -> str:
    return " ".join(cell.casefold().replace("_", " ").split())


def _label_column(
    name: str, head: list[str], headings: Sequence[str], body: list[list[str]], taken: set[int | None]
) -> int:
    for heading in headings:
        if head.count(heading) > 1:
            raise DecoctError(f"{name} has two columns named {heading}; keep one")
        if heading in head:
            return head.index(heading)
    others = [
        number
        for number, column in enumerate(zip(*body, strict=True))
        if any(column) and number not in taken and (not head or head[number])
    ]
    if len(others) > 1:
        columns = ", ".join(head[number] if head else str(number + 1) for number in others)
        raise DecoctError(
            f"{name} does not show which column has the labels ({columns}); give that one the heading label"
        )
    if not others:
        raise NoLabels(f"{name} names images, but has no column of labels")
    return others[0]


class NoLabels(DecoctError):
    """Such as a list of the files that a competition wants predictions for."""
