"""An import, from end to end: read → label → size → split → store."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from decoct.errors import DecoctError
from decoct.imports import IMAGES_FILE, LISTED, Duplicates, ImportOptions, LeftOut, Manifest
from decoct_core.importing.catalogue import Catalogue
from decoct_core.importing.labelling import assign_labels, number_classes, settle_splits
from decoct_core.importing.pictures import DEFAULT_SIDE, LARGEST_KEPT_SIDE
from decoct_core.importing.reading import read_source
from decoct_core.importing.stored import Row, finish, write_left_out

_SMALLEST_SIDE = 8
_TWELVE_BITS = 16  # their white, once 16 bits are scaled to 8
# By content alone, so that the same images give the same data set whatever their names and order.
_IN_ORDER = "FROM images ORDER BY split = 'test', class, hash, path"


def import_dataset(
    source: Path,
    name: str,
    options: ImportOptions,
    out: Path,
    progress: Callable[[int], None] = lambda files: None,
) -> Manifest:
    """Writes the data set's files into `out`. `name` is what messages call the source."""
    with tempfile.TemporaryDirectory(dir=out) as scratch, closing(Catalogue(Path(scratch))) as catalogue:
        tables = read_source(source, name, options.size, catalogue, Path(scratch), progress)
        notes = list(assign_labels(catalogue, tables))
        classes = number_classes(catalogue, notes)
        _refuse_too_little(catalogue, name, classes)
        size, resize_rule = _choose_size(catalogue, options.size)
        catalogue.resize(size)
        held_out, about_splits = settle_splits(catalogue)
        shape = (1 if catalogue.db.execute("SELECT min(grey) FROM images").fetchone()[0] else 3, *size)
        images_digest, mean, std = _write_images(catalogue, shape[0], out / IMAGES_FILE)

        left_out = "SELECT file, reason FROM left_out ORDER BY file"
        write_left_out(catalogue.db.execute(left_out), out)
        return finish(
            out,
            map(Row._make, catalogue.db.execute(f"SELECT path, class, split {_IN_ORDER}")),
            classes=classes,
            shape=shape,
            images_digest=images_digest,
            mean=mean,
            std=std,
            flip=options.flip,
            colour=options.colour,
            test_held_out=held_out,
            resize_rule=resize_rule,
            left_out_count=catalogue.db.execute("SELECT count(*) FROM left_out").fetchone()[0],
            left_out=[
                LeftOut(file=file, reason=reason)
                for file, reason in islice(catalogue.db.execute(left_out), LISTED)
            ],
            duplicates=_duplicates(catalogue),
            notes=notes + about_splits,
        )


def _refuse_too_little(catalogue: Catalogue, name: str, classes: list[str]) -> None:
    if len(classes) < 2:
        found = f"only the class {classes[0]!r}" if classes else "no labelled image"
        example = catalogue.db.execute("SELECT file, reason FROM left_out").fetchone()
        raise DecoctError(
            f"{name} has {found}. Put the images into a folder for each class, or "
            "add a CSV of files and labels"
            + (f". Among the files left out is {example[0]}: {example[1]}" if example else "")
        )


def _choose_size(catalogue: Catalogue, asked: int | None) -> tuple[tuple[int, int], str]:
    db, side = catalogue.db, asked
    sizes = db.execute("SELECT DISTINCT original_height, original_width FROM images LIMIT 2").fetchall()
    if side is None:
        if len(sizes) == 1 and _SMALLEST_SIDE <= min(sizes[0]) <= max(sizes[0]) <= LARGEST_KEPT_SIDE:
            return sizes[0], "All the images have one size, which is kept."
        shorter = "SELECT min(original_height, original_width) AS side FROM images ORDER BY side"
        (median,) = db.execute(f"{shorter} LIMIT 1 OFFSET (SELECT count(*) FROM images) / 2").fetchone()
        side = max(_SMALLEST_SIDE, min(DEFAULT_SIDE, median))
    return (side, side), f"Each image is scaled to a shorter side of {side}, and its middle is kept."


def _write_images(catalogue: Catalogue, channels: int, file: Path) -> tuple[str, list[float], list[float]]:
    """Returns their digest, and each channel's mean and deviation over the training images."""
    content, sums, pixels, brightest = hashlib.sha256(), np.zeros((2, channels), np.int64), 0, 0
    rows = catalogue.db.execute(f"SELECT split, height, width, offset {_IN_ORDER}")
    with file.open("wb") as output:
        for split, group in groupby(rows, key=lambda row: row[0]):
            while block := [catalogue.read(*where) for _, *where in islice(group, 64)]:
                images = np.ascontiguousarray(np.stack(block).transpose(0, 3, 1, 2)[:, :channels])
                output.write(images.data)
                content.update(images.data)
                brightest = max(brightest, int(images.max()))
                if split == "train":
                    sums += [
                        each.sum((0, 2, 3), np.int64) for each in (images, np.square(images, dtype=np.uint16))
                    ]
                    pixels += images[:, 0].size
    if catalogue.has_16_bits and brightest <= _TWELVE_BITS:
        raise DecoctError(
            "The 16-bit images use 12 bits at most, and would be all but black; scale them to 65,535"
        )
    mean, square = sums / max(1, pixels)
    std = np.sqrt(np.maximum(square - mean**2, 1))  # a constant channel must not divide by zero
    return content.hexdigest(), (mean / 255).round(4).tolist(), (std / 255).round(4).tolist()


def _duplicates(catalogue: Catalogue) -> Duplicates:
    db = catalogue.db
    db.execute(
        "CREATE TABLE copies AS SELECT hash, count(DISTINCT split) > 1 AS leaks, "
        "count(DISTINCT class) > 1 AS conflicts "
        "FROM images GROUP BY hash HAVING count(*) > 1"
    )
    groups, leaks, conflicts = db.execute(
        "SELECT count(*), total(leaks), total(conflicts) FROM copies"
    ).fetchone()
    gravest = "SELECT * FROM copies ORDER BY leaks + conflicts DESC, hash LIMIT ?"
    rows = db.execute(
        f"SELECT hash, path, label, split FROM images JOIN ({gravest}) USING (hash) ORDER "
        "BY leaks + conflicts DESC, hash, path",
        (LISTED,),
    )
    listed = [
        [f"{path} ({label}, {split})" for _, path, label, split in islice(group, 10)]
        for _, group in groupby(rows, key=lambda row: row[0])
    ]
    return Duplicates(
        groups=groups, across_splits=int(leaks), with_different_labels=int(conflicts), listed=listed
    )
