"""`decoct datasets`: your own images on a running service."""

from pathlib import Path
from typing import Annotated

import typer

import decoct
from decoct_cli.output import AsJson, print_import, print_json, say
from decoct_cli.spec_options import Size
lazy from decoct.imported import ImportedDataset

app = typer.Typer(invoke_without_command=True)

Name = Annotated[str, typer.Argument(metavar="NAME[@VERSION]")]


@app.callback()
def list_datasets(context: typer.Context, as_json: AsJson = False) -> None:
    """List the service's own data sets, newest first, or act on one."""
    if context.invoked_subcommand:
        return
    datasets = list(decoct.Client().datasets())
    if as_json:
        print_json([each.state.model_dump(mode="json") for each in datasets])
    else:
        typer.echo("\n".join(map(_line, datasets)) or "No data sets")


@app.command()
def add(
    source: Annotated[Path, typer.Argument(help="A folder, a zip, a tar, Parquet or npz.")],
    name: Annotated[
        str | None, typer.Option(help="By default the source's. One that is taken gets a new version.")
    ] = None,
    size: Size = None,
    flip: Annotated[bool, typer.Option(help="Whether a mirrored image keeps its class.")] = True,
    colour: Annotated[bool, typer.Option(help="Whether an image in other colours keeps its class.")] = True,
    as_json: AsJson = False,
) -> None:
    """Upload images, wait for their import, and print its report."""
    _show(decoct.Client().add_dataset(source, name=name, size=size, flip=flip, colour=colour).wait(), as_json)


@app.command()
def show(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(help="Save its preview and its list of files left out here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a data set's import report."""
    _show(dataset := decoct.Client().dataset(name), as_json)
    for file in dataset.download(out) if out else ():
        say(f"Saved {file}")


@app.command()
def correct(
    name: Name,
    table: Annotated[
        Path, typer.Argument(help="Files and their right labels, such as an edited labels.csv.")
    ],
    as_json: AsJson = False,
) -> None:
    """Make a new version with corrected labels."""
    _show(decoct.Client().correct_dataset(name, table).wait(), as_json)


@app.command()
def share(name: Name, stop: Annotated[bool, typer.Option("--stop", help="Take it back.")] = False) -> None:
    """Let every user of the service use a data set, as YOU:NAME."""
    decoct.Client().share_dataset(name, shared=not stop)


@app.command()
def delete(name: Name) -> None:
    """Remove one version, or all of a name, with whatever was cached from them."""
    decoct.Client().delete_dataset(name)


def _show(dataset: ImportedDataset, as_json: bool) -> None:
    if as_json:
        print_json(dataset.state.model_dump(mode="json"))
    elif dataset.report:
        print_import(dataset.name, dataset.report, f"`decoct datasets show {dataset.name} --out .`")
    else:
        typer.echo(_line(dataset))


def _line(dataset: ImportedDataset) -> str:
    report, note = dataset.report, dataset.state.error or ""
    if report:
        note = (
            f"{sum(report['train_counts']):,} + {sum(report['test_counts']):,} images, "
            f"{len(report['classes'])} classes"
        )
    return f"{dataset.name}  {dataset.state.status:<9}  {note}".rstrip()
