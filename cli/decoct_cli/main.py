"""The command's entrance."""

import sys

import typer

from decoct.errors import DecoctError
from decoct_cli import care, compare, datasets, demo, export, jobs, people, run, service, workers

app = typer.Typer(
    help="Boil an image data set down to a few synthetic images per class.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    run.run,
    service.serve,
    service.api,
    service.worker,
    jobs.submit,
    compare.compare,
    export.export,
    care.backup,
    care.restore,
    care.cleanup,
):
    app.command()(command)
app.add_typer(jobs.app, name="jobs")
app.add_typer(datasets.app, name="datasets")
app.add_typer(people.tokens, name="tokens")
app.add_typer(people.users, name="users")
app.add_typer(workers.app, name="workers")


def main() -> None:
    try:
        app(prog_name="decoct")
    except (DecoctError, OSError) as error:
        sys.exit(f"Error: {error}")
