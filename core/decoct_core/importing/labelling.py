"""The second pass: each image's class and split."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import groupby

from decoct.errors import DecoctError
from decoct_core.importing.catalogue import Catalogue
from decoct_core.importing.layout import places, split_in, split_of_folder
from decoct_core.importing.limits import MOST_CLASSES
from decoct_core.importing.tables import NoLabels, read_table

_TEST_SHARE = 5  # one image in so many
_MOST_TEST_IMAGES = 10_000


def clean_label(text: str) -> str:
    """A spreadsheet or a float array may have turned 3 into 3.0 or 3E+00."""
    label = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())
    if re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+0[0-9]", label) and float(label).is_integer():
        return f"{float(label):.0f}"
    return re.sub(r"^(\d+)[.,]00?$", r"\1", label)


def assign_labels(catalogue: Catalogue, tables: Mapping[str, bytes]) -> Iterator[str]:
    """From tables where they name the images, and otherwise from folders. Yields notes for the report."""
    db, used = catalogue.db, []
    if tables:
        catalogue.index_names()
    for name in sorted(tables):
        if "submission" in name.casefold().rpartition("/")[2]:
            catalogue.leave_out(name, "a competition's form, whose labels are placeholders")
        elif _apply_table(catalogue, name, tables[name]):
            used.append(name)
    folders = [folder for (folder,) in db.execute("SELECT DISTINCT folder FROM images WHERE label IS NULL")]
    if used:
        yield f"The labels come from {', '.join(used)}."
    elif folders:
        db.execute("CREATE TABLE places (folder TEXT PRIMARY KEY, split TEXT, label TEXT)")
        db.executemany(
            "INSERT INTO places VALUES (?, ?, ?)",
            ((folder, *place) for folder, place in places(folders).items()),
        )
        db.execute(
            "UPDATE images SET (split, label) = (SELECT split, label FROM places WHERE folder "
            "= images.folder) WHERE label IS NULL"
        )
    reason = (
        "in no label table, or with an empty label" if used else "without a label, from a folder or otherwise"
    )
    _leave_out(catalogue, "trim(coalesce(label, '')) = ''", reason)
    db.create_function("folded", 1, lambda label: clean_label(label).casefold())
    labels = "SELECT folded(label) FROM (SELECT DISTINCT label FROM images WHERE {})"
    trained = set(db.execute(labels.format("coalesce(split, 'train') = 'train'")))
    for condition in ("split = 'val'", "split = 'test'") if trained else ():
        if not trained.intersection(db.execute(labels.format(condition))):  # such as test/unknown
            _leave_out(catalogue, condition, "in a split that shares no class with the training images")


def _leave_out(catalogue: Catalogue, condition: str, reason: str) -> None:
    catalogue.db.execute(f"INSERT INTO left_out SELECT path, ? FROM images WHERE {condition}", (reason,))
    catalogue.db.execute(f"DELETE FROM images WHERE {condition}")


def _apply_table(catalogue: Catalogue, name: str, content: bytes) -> bool:
    db, applied = catalogue.db, False
    try:
        for line in read_table(content, name, partial(catalogue.find, split=split_in(name))):
            if line.image is None:
                catalogue.leave_out(line.file, f"named in {line.where}, but not among the readable images")
                continue
            path, earlier = db.execute(
                "SELECT path, label FROM images WHERE id = ?", (line.image,)
            ).fetchone()
            if (
                earlier
                and line.label
                and clean_label(earlier).casefold() != clean_label(line.label).casefold()
            ):
                raise DecoctError(
                    f"{line.where} labels {path} {line.label!r}, but it is {earlier!r} elsewhere; keep one"
                )
            split = line.split or split_of_folder(path)
            db.execute(
                "UPDATE images SET label = ?, split = ? WHERE id = ?",
                (earlier or line.label, split, line.image),
            )
            applied = True
    except NoLabels:
        pass
    if not applied:
        catalogue.leave_out(name, "a table that gives no image a label")
    return applied


def number_classes(catalogue: Catalogue, notes: list[str]) -> list[str]:
    """Spellings that differ only in letter case are one class, under the commonest. Numbers sort by value."""
    counted = catalogue.db.execute(
        "SELECT label, count(*) FROM images GROUP BY label LIMIT ?", (10 * MOST_CLASSES,)
    ).fetchall()
    spellings: dict[str, Counter[str]] = {}
    for label, count in counted:
        spellings.setdefault(clean_label(label).casefold(), Counter())[clean_label(label)] += count
    if len(spellings) > MOST_CLASSES or len(counted) == 10 * MOST_CLASSES:
        raise DecoctError(f"There are more than {MOST_CLASSES:,} classes, which is the limit")
    keys = sorted(
        spellings, key=lambda key: (0, int(key), key) if re.fullmatch(r"[0-9]{1,18}", key) else (1, 0, key)
    )
    numbers = {label: keys.index(clean_label(label).casefold()) for label, _ in counted}
    catalogue.db.create_function("class_of", 1, numbers.__getitem__)
    catalogue.db.execute("UPDATE images SET class = class_of(label)")
    notes += [
        f"{' and '.join(map(repr, sorted(each)))} are one class."
        for each in spellings.values()
        if len(each) > 1
    ]
    return [spellings[key].most_common(1)[0][0] for key in keys]


def settle_splits(catalogue: Catalogue) -> tuple[bool, list[str]]:
    """Leaves only train and test. Returns whether the test split had to be made, and notes for the report."""
    db = catalogue.db
    present = {split or "train" for (split,) in db.execute("SELECT DISTINCT split FROM images")}
    scored = next((each for each in ("test", "val") if each in present and len(present) > 1), None)
    db.execute("UPDATE images SET split = CASE WHEN split = ? THEN 'test' ELSE 'train' END", (scored,))
    if scored:
        notes = {
            "test": "The val images are training images here.",
            "val": "The val images are the test split.",
        }
        return False, [notes[scored]] if "val" in present else []
    # By content, so that any form of the same images gets the same split, and copies stay together.
    db.execute("CREATE TABLE held (hash BLOB PRIMARY KEY)")
    sizes = dict(db.execute("SELECT class, count(DISTINCT hash) FROM images GROUP BY class"))
    every = max(_TEST_SHARE, -(-sum(sizes.values()) // _MOST_TEST_IMAGES))
    ordered = db.execute("SELECT DISTINCT class, hash FROM images ORDER BY class, hash")
    for number, rows in groupby(ordered, key=lambda row: row[0]):
        count = max(sizes[number] // every, sizes[number] > 1)
        db.executemany(
            "INSERT OR IGNORE INTO held VALUES (?)",
            (row[1:] for _, row in zip(range(count), rows, strict=False)),
        )
    db.execute("UPDATE images SET split = 'test' WHERE hash IN held")
    return True, []
