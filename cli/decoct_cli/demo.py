"""`decoct demo`: a service of its own, two jobs through the SDK, and their table."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import decoct
from decoct_cli.output import print_reports, say
lazy from decoct.home import LocalService
lazy from decoct_cli.service import serve
lazy from decoct_worker.lifeline import spawn, stop_with_parent

_NOISY_DIGITS = {
    "dataset": "digits",
    "noise": {"kind": "symmetric", "rate": 0.4},
    "attacks": ["linf"],
    "evaluation": {"runs": 2, "baseline": False},
    "effort": "quick",
}


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("decoct-demo"),
) -> None:
    """Condense handwritten digits, 40% of them wrongly labelled, through a throwaway service."""
    out.mkdir(parents=True, exist_ok=True)
    with _throwaway_service() as client:
        say("Condensing 8×8 digits, 40% of them wrongly labelled, to 10 images per class")
        condensed = client.submit(_NOISY_DIGITS, method={"name": "auto", "steps": 300}, rdc=True, guard=True)
        condensed.wait().download(out, overwrite=True)
        say("For comparison: 10 real images per class, drawn from the same labels")
        baseline = client.submit(_NOISY_DIGITS, method="random").wait()
    print_reports(condensed.report, baseline.report)
    say(f"The condensed set, its picture and its report are in {out}")


@contextmanager
def _throwaway_service() -> Iterator[decoct.Client]:
    """It shares nothing with a service that the environment may name."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DECOCT_")}
    with tempfile.TemporaryDirectory(prefix="decoct-demo-") as folder:
        environment |= {"DECOCT_HOME": folder, "DECOCT_LOG_LEVEL": "warning", "CUDA_VISIBLE_DEVICES": ""}
        with spawn("decoct_cli.demo", environment=environment) as service:
            while (local := LocalService.read(Path(folder))) is None:
                if service.poll() is not None:
                    raise decoct.DecoctError("The demo's service did not start; the cause is above")
                time.sleep(0.05)
            with decoct.Client(local.url, local.token) as client:
                yield client


if __name__ == "__main__":  # the throwaway service
    stop_with_parent()
    serve(port=0)
