"""An import's report, for the terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from decoct.imports import Manifest

_SHOWN = 10
_SHOWN_CLASSES = 30


def import_summary(name: str, manifest: Manifest, whole_list: str) -> Group:
    """`whole_list` says where all the files that were left out are named."""
    images, (channels, height, width) = sum(manifest.train_counts + manifest.test_counts), manifest.shape
    title = (
        f"{name}: {images:,} {'grey' if channels == 1 else 'colour'} images of "
        f"{height}×{width}, in {len(manifest.classes)} classes"
    )
    table = Table("Label", "Class", "Train", "Test", box=box.SIMPLE_HEAD)
    counts = list(
        zip(
            range(len(manifest.classes)),
            manifest.classes,
            manifest.train_counts,
            manifest.test_counts,
            strict=True,
        )
    )
    if len(counts) > _SHOWN_CLASSES:
        table.caption, counts = (
            "The smallest classes",
            sorted(counts, key=lambda each: each[2])[:_SHOWN_CLASSES],
        )
    for number, label, train, test in counts:
        table.add_row(str(number), Text(_printable(label)), f"{train:,}", f"{test:,}")
    facts = [manifest.resize_rule, *manifest.notes]
    facts += [
        "There was no test split, so a fixed one is held out. Its labels are as doubtful as the rest."
    ] * manifest.test_held_out
    cautions = (Text(_printable(line), style="yellow") for line in _cautions(manifest, whole_list))
    return Group(
        Text(_printable(title), style="bold"), table, *(Text(_printable(each)) for each in facts), *cautions
    )


def _cautions(manifest: Manifest, whole_list: str) -> Iterator[str]:
    if manifest.left_out_count:
        yield f"Files left out: {manifest.left_out_count:,}. {whole_list} names all of them."
        yield from (f"  {each.file}: {each.reason}" for each in manifest.left_out[:_SHOWN])
    if (duplicates := manifest.duplicates).groups:
        yield (
            f"Groups of identical images: {duplicates.groups:,}, of which "
            f"{duplicates.across_splits:,} are in both splits "
            f"and {duplicates.with_different_labels:,} have different labels. All are kept."
        )
        yield from (f"  {' = '.join(group)}" for group in duplicates.listed[:_SHOWN])


def _printable(text: str) -> str:
    """A name must not steer the terminal."""
    return "".join(each if each.isprintable() else "�" for each in text)
