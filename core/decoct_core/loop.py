"""The one driver: it steps tasks, reports progress, keeps checkpoints, stops, and catches divergence."""

import hashlib
import io
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from pydantic_core import to_json
from torch import Tensor

from decoct.errors import DecoctError
from decoct.estimate import Seconds, Stage
from decoct.resources import Progress
from decoct_core.host import Host, Stopped
from decoct_core.state import Stateful

_SOURCE = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
_TICK_SECONDS = 0.5
_CHECKPOINT_SHARE = 0.05  # of the job's time, at most

_PARTED_TOTAL = 1000


class Part(NamedTuple):
    """A stage may run in parts, each with its own checkpoint and cache entry."""

    number: int = 0
    start: float = 0  # the share of the stage's work that lies before it
    share: float = 1


WHOLE_STAGE = Part()


def parts(costs: Sequence[float]) -> Iterator[Part]:
    total = sum(costs)
    for number, (cost, end) in enumerate(zip(costs, accumulate(costs), strict=True)):
        yield Part(number, (end - cost) / total, cost / total)


class Finished(NamedTuple):
    losses: Tensor  # of every step
    seconds: float  # whichever job spent them


class Task(Protocol):
    """Work in numbered steps. A step depends only on its number and on the task's state."""

    steps: int

    def step(self, index: int) -> Tensor:
        """Returns the loss, still on the device. One that is not finite fails the job."""

    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Diverged(DecoctError):
    """A loss stopped being finite, or the images grew beyond all reason."""


def digest(*parts: object) -> str:
    """A name for a result, from all that it depends on. That includes the engine's own code."""
    return hashlib.sha256(_SOURCE + to_json(parts)).hexdigest()[:32]


class _Run(Stateful):
    """The tasks of one stage, one after another."""

    saved = ("tasks", "losses", "seconds")

    def __init__(self, stage: Stage, tasks: Sequence[Task], part: Part) -> None:
        self.stage, self.tasks, self.part = stage, list(tasks), part
        self.starts = [0, *accumulate(task.steps for task in tasks)]
        self.total = self.starts[-1]
        self.losses = torch.full((self.total,), torch.nan, dtype=torch.float32)  # NaN: not taken yet
        self.seconds = 0.0

    @property
    def done(self) -> int:
        return int(self.losses.isfinite().sum())

    def step(self, index: int) -> Tensor:
        number = bisect_right(self.starts, index) - 1
        return self.tasks[number].step(index - self.starts[number])

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        torch.save(self.state_dict(), buffer)
        return buffer.getvalue()

    def restore(self, data: bytes) -> None:
        self.load_state_dict(torch.load(io.BytesIO(data), map_location="cpu", weights_only=True))


class Driver:
    def __init__(self, host: Host, job_digest: str, expected: Seconds) -> None:
        self.host = host
        self.job_digest = job_digest
        self.expected: dict[str, float] = expected.model_dump()
        self.seconds: dict[str, float] = {}
        self.cached_seconds: dict[str, float] = {}

    def run(
        self,
        stage: Stage,
        tasks: Sequence[Task],
        *,
        mend: str,
        cache_as: str | None = None,
        part: Part = WHOLE_STAGE,
        between_ticks: Callable[[], None] = lambda: None,
    ) -> Finished:
        """Takes the tasks to their end, from the cache or a checkpoint where there is one.

        `mend` is what to tell the user if they diverge.
        """
        run, cache, checkpoints = _Run(stage, tasks, part), self.host.cache, self.host.checkpoints
        checkpoint, cached = f"{stage}-{part.number}-{self.job_digest}", f"{stage}-{cache_as}"
        own = checkpoints.get(checkpoint)  # empty once its result has moved to the cache
        if saved := own or (cache_as and cache.get(cached)):
            run.restore(saved)
        spent = self.cached_seconds if saved and own is None else self.seconds
        del own, saved
        if run.done < run.total:
            self._drive(run, checkpoint, mend, between_ticks)
            if cache_as:
                cache.put(cached, run.to_bytes())
            checkpoints.put(checkpoint, b"" if cache_as else run.to_bytes())
        spent[stage] = spent.get(stage, 0) + run.seconds
        return Finished(run.losses, run.seconds)

    def _drive(self, run: _Run, checkpoint: str, mend: str, between_ticks: Callable[[], None]) -> None:
        save_at = time.monotonic() + self.host.checkpoint_seconds
        self._report(run, loss=None)
        while True:
            first = run.done
            losses = self._tick(run)
            if not losses.isfinite().all():
                step = first + int(losses.isfinite().int().argmin()) + 1
                raise Diverged(f"The {run.stage} stage diverged at step {step} of {run.total}; {mend}")
            run.losses[first : first + len(losses)] = losses
            self._report(run, float(losses.mean()))
            if run.done == run.total:
                return

            between_ticks()
            stopping, now = self.host.should_stop(), time.monotonic()
            if stopping or now >= save_at:
                self.host.checkpoints.put(checkpoint, run.to_bytes())
                if stopping:
                    raise Stopped
                cost = time.monotonic() - now
                save_at = now + max(self.host.checkpoint_seconds, cost / _CHECKPOINT_SHARE)

    def _tick(self, run: _Run) -> Tensor:
        """Steps for a moment. Only here do numbers leave the device."""
        started, losses = time.monotonic(), []
        for index in range(run.done, run.total):
            losses.append(run.step(index).float())
            if time.monotonic() - started >= _TICK_SECONDS or self.host.should_stop():
                break
        on_host = torch.stack(losses).cpu()
        run.seconds += time.monotonic() - started
        return on_host

    def _report(self, run: _Run, loss: float | None) -> None:
        part, stage, eta = run.part, run.stage, None
        share = part.start + part.share * run.done / run.total
        done, total = (
            (run.done, run.total) if part.share == 1 else (round(share * _PARTED_TOTAL), _PARTED_TOTAL)
        )
        if run.done:
            whole = (self.seconds.get(stage, 0) + self.cached_seconds.get(stage, 0) + run.seconds) / share
            stages = list(self.expected)
            later = sum(self.expected[each] for each in stages[stages.index(stage) + 1 :])
            # A stage that takes a moment says nothing about this machine's speed.
            pace = (whole + 1) / (self.expected[stage] + 1)
            eta = whole * (1 - share) + later * pace
        self.host.progress(Progress(stage=stage, done=done, total=total, eta_seconds=eta, loss=loss))
