"""`decoct tokens` and `decoct users`."""

from typing import Annotated, Any

import typer

import decoct
from decoct_cli.output import AsJson, print_json, say
from decoct_cli.spec_options import Settings, apply_settings
lazy from decoct.resources import UserState

tokens = typer.Typer(invoke_without_command=True)
users = typer.Typer(invoke_without_command=True)


@tokens.callback()
def list_tokens(context: typer.Context, as_json: AsJson = False) -> None:
    """List the service's tokens, or make or revoke one. For its administrator."""
    if context.invoked_subcommand:
        return
    listed = decoct.Client().people.tokens()
    if as_json:
        print_json([each.model_dump(mode="json") for each in listed])
    else:
        typer.echo("\n".join(f"{each.id:<16}  {each.created_at:%Y-%m-%d}  {each.user}" for each in listed))


@tokens.command()
def make(user: str, as_json: AsJson = False) -> None:
    """Print a new token for a user, who is made too if they are new."""
    made = decoct.Client().people.make_token(user)
    if as_json:
        print_json(made.model_dump(mode="json"))
    else:
        say(f"Token {made.id}, for {user} to set as DECOCT_TOKEN. It is not shown again:")
        typer.echo(made.token)


@tokens.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Shut a token out. Its user's jobs and data sets stay."""
    decoct.Client().people.revoke_token(token_id)


@users.callback()
def list_users(context: typer.Context, as_json: AsJson = False) -> None:
    """List what each user has used, against their limits."""
    if not context.invoked_subcommand:
        _show(decoct.Client().people.users(), as_json)


@users.command()
def limit(user: str, settings: Settings = None, as_json: AsJson = False) -> None:
    """Set most_queued, most_bytes, most_hours or most_job_hours, as in --set most_hours=9. null lifts it."""
    limits: dict[str, Any] = {}
    apply_settings(limits, settings)
    _show([decoct.Client().people.limit(user, **limits)], as_json)


def _show(listed: list[UserState], as_json: bool) -> None:
    def against(used: float, most: float | None, unit: str) -> str:
        return f"{used:,.1f}".removesuffix(".0") + ("" if most is None else f" of {most:,g}") + f" {unit}"

    if as_json:
        print_json([each.model_dump(mode="json") for each in listed])
        return
    for user in listed:
        gigabytes = against(user.stored_bytes / 1e9, user.most_bytes and user.most_bytes / 1e9, "GB")
        queued, hours = (
            against(user.queued, user.most_queued, "queued"),
            against(user.device_hours, user.most_hours, "h"),
        )
        cap = "" if user.most_job_hours is None else f", {user.most_job_hours:g} h a job"
        typer.echo(f"{user.name}: {user.running} running, {queued}, {gigabytes}, {hours}{cap}")
