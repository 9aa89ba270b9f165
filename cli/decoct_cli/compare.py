"""`decoct compare`: many jobs on a service, and one table."""

from pathlib import Path
from typing import Annotated, Any, Literal
lazy from collections import Counter

import typer

import decoct
from decoct.errors import DecoctError
from decoct_cli.output import AsJson, print_json, say, say_estimate
from decoct_cli.spec_options import Settings, apply_settings, read_json
lazy from decoct.comparison import ROW_SEPARATOR, cells, parse_comparison


def compare(
    file: Annotated[Path, typer.Argument(metavar="COMPARISON.json", help="A base spec and its axes.")],
    effort: Annotated[str | None, typer.Option(help="full or quick, for every job.")] = None,
    settings: Settings = None,
    kind: Annotated[
        Literal["md", "csv", "tex"], typer.Option("--format", help="Of the printed table.")
    ] = "md",
    out: Annotated[Path | None, typer.Option(help="Also save the table here, in each format.")] = None,
    wait: Annotated[bool, typer.Option(help="Follow the jobs to their end.")] = True,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the jobs and estimate their time.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run every combination of some settings, and print one table. Run again, it reuses their jobs."""
    spec = read_json(file)
    if isinstance(base := spec.get("base"), dict):
        base |= {"effort": effort} if effort else {}
        apply_settings(base, settings)
    client = decoct.Client()
    if dry_run:
        _estimate(client, spec)
        return
    comparison = client.compare(spec)
    cells = comparison.state.cells
    reused = sum(cell.reused for cell in cells)
    say(f"Comparison {comparison.id} has {len(cells)} jobs, {reused} of them reused")
    if wait:
        comparison.wait()
    if out:
        comparison.download(out)
    if as_json:
        print_json(comparison.state.model_dump(mode="json"))
    else:
        typer.echo(comparison.table(kind), nl=False)
    if wait and (missing := sum(cell.status != "succeeded" for cell in comparison.state.cells)):
        raise DecoctError(f"{missing} of {len(cells)} jobs gave no result; the table's notes say why")


def _estimate(client: decoct.Client, spec: dict[str, Any]) -> None:
    total: Counter[str] = Counter()
    combinations = cells(parse_comparison(spec))
    for cell in combinations:
        try:
            total.update(client.plan(cell.spec.as_given())["estimate"])
        except decoct.ServiceError as refusal:
            say(f"{ROW_SEPARATOR.join(cell.labels)}: refused: {refusal}")
    say(f"{len(combinations)} jobs, before any are reused")
    say_estimate(total)
