"""`decoct workers`."""

from typing import Annotated

import typer

import decoct
from decoct_cli.output import AsJson, print_json

app = typer.Typer(invoke_without_command=True)


@app.callback()
def list_workers(context: typer.Context, as_json: AsJson = False) -> None:
    """List the service's workers, or drain one."""
    if context.invoked_subcommand:
        return
    workers = decoct.Client().workers()
    if as_json:
        print_json([each.model_dump(mode="json") for each in workers])
        return
    for each in workers:
        doing = (
            f"job {each.job}" if each.job else "busy" if each.busy else "free"
        ) + ", draining" * each.draining
        memory = f", {each.memory_bytes / 2**30:.0f} GiB" if each.memory_bytes else ""
        typer.echo(f"{each.id}  {each.host}, {each.device}{memory}  {doing}")
    if not workers:
        typer.echo("No workers")


@app.command()
def drain(
    worker_id: Annotated[str, typer.Argument(metavar="ID")],
    stop: Annotated[bool, typer.Option("--stop", help="Let it take jobs again.")] = False,
) -> None:
    """Let a worker finish its job and take no other. For the administrator."""
    decoct.Client().drain_worker(worker_id, draining=not stop)
