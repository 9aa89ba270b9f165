"""What the commands print. Results go to standard output, and everything else to standard error."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer
lazy from rich.console import Console

lazy from decoct.imports import Manifest
lazy from decoct.progress_bar import in_words
lazy from decoct.report import Report
lazy from decoct_report.import_summary import import_summary
lazy from decoct_report.table import result_table

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a result that is in the folder.")]


def say(message: str) -> None:
    typer.echo(message, err=True)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_reports(*reports: object) -> None:
    Console().print(result_table([Report.model_validate(report) for report in reports]))


def print_import(name: str, manifest: object, whole_list: str, *, to_stderr: bool = False) -> None:
    Console(stderr=to_stderr).print(import_summary(name, Manifest.model_validate(manifest), whole_list))


def say_estimate(seconds: Mapping[str, Any]) -> None:
    stages = ", ".join(f"{stage} {in_words(time)}" for stage, time in seconds.items() if time)
    say(f"About {in_words(sum(seconds.values()))} on two CPU cores" + (f" ({stages})" if stages else ""))
