"""A new version of a data set, from a table of corrected labels. Its images and split stay as they are."""

import shutil
from pathlib import Path
from typing import Any

from decoct.errors import DecoctError, suggest
from decoct.imports import LEFT_OUT_FILE, Manifest
from decoct_core.importing.entries import clean_path
from decoct_core.importing.labelling import clean_label
from decoct_core.importing.stored import finish, read_manifest, read_rows
from decoct_core.importing.tables import LABEL_HEADINGS, Line, read_table


def correct(parent: Path, table: Path, name: str, out: Path) -> Manifest:
    """Writes all but the images into `out`. The table may be a job's labels.csv, less the rows to refuse."""
    manifest, rows = read_manifest(parent), list(read_rows(parent))
    exact = {row.file: number for number, row in enumerate(rows)}
    loose = {file.casefold(): number for file, number in exact.items()}
    classes = {each.casefold(): number for number, each in enumerate(manifest.classes)}

    def find(cell: str) -> int | None:
        path = clean_path(cell)
        return next(
            (
                n
                for each in (path, path.removeprefix("'"))
                if (n := exact.get(each, loose.get(each.casefold()))) is not None
            ),
            None,
        )

    def class_of(cell: str, line: Line) -> int:
        wanted = clean_label(cell).casefold()
        if (label := classes.get(wanted, classes.get(wanted.removeprefix("'")))) is None:
            raise DecoctError(f"{line.where}: there is no class {cell!r}; {suggest(cell, manifest.classes)}")
        return label

    labels: dict[int, int] = {}
    for line in read_table(table.read_bytes(), name, find, [*LABEL_HEADINGS, "suggested"]):
        if line.image is None:
            raise DecoctError(
                f"{line.where}: the data set has no file {line.file!r}; name files as labels.csv does"
            )
        if not line.label or line.label == line.given:
            continue
        label, now = class_of(line.label, line), rows[line.image].label
        if line.given and now not in (label, class_of(line.given, line)):
            raise DecoctError(
                f"{line.where}: {line.file} is labelled {manifest.classes[now]!r}, so "
                "this audit was of other labels"
            )
        if labels.setdefault(line.image, label) != label:
            raise DecoctError(f"{line.where} gives {line.file} a second label; keep one")
    if not (changed := [rows[number] for number, label in labels.items() if rows[number].label != label]):
        raise DecoctError(
            f"{name} changes no label. It needs a column of the data set's files, "
            "and one headed label or suggested"
        )

    shutil.copyfile(parent / LEFT_OUT_FILE, out / LEFT_OUT_FILE)
    about: dict[str, Any] = dict(manifest) | {
        "notes": [*manifest.notes, f"Labels corrected: {len(changed):,}."]
    }
    about["corrected_test_labels"] += sum(row.split == "test" for row in changed)
    kept = {
        key: value for key, value in about.items() if key not in ("digest", "train_counts", "test_counts")
    }
    return finish(
        out, (row._replace(label=labels.get(number, row.label)) for number, row in enumerate(rows)), **kept
    )
