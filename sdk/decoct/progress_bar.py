"""A job's progress on the terminal: a bar for each stage, and the time left."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from decoct.resources import Progress


def in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def time_left(progress: Progress) -> str:
    return f"about {in_words(progress.eta_seconds)} left" if progress.eta_seconds else ""


@contextmanager
def progress_bar(visible: bool = True) -> Iterator[Callable[[Progress | None], None]]:
    """Yields a function that shows a progress; None means that no step has been taken yet."""
    columns = (
        bars.TextColumn("{task.description:<9}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[left]}"),
    )
    with bars.Progress(*columns, console=Console(stderr=True), disable=not visible) as display:
        stage = "waiting"
        bar = display.add_task(stage, total=None, left="")

        def show(progress: Progress | None) -> None:
            nonlocal stage, bar
            if progress is None:
                return
            if progress.stage != stage:
                display.update(bar, total=1, completed=1, left="", visible=stage != "waiting")
                stage, bar = progress.stage, display.add_task(progress.stage, total=None, left="")
            left = time_left(progress) if progress.total else f"{progress.done:,} files"
            display.update(bar, total=progress.total or None, completed=progress.done, left=left)

        yield show
