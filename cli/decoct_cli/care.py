"""For whoever keeps a service: these commands reach its database and storage, as the API does."""

from pathlib import Path
from typing import Annotated

from typer import Option

from decoct.errors import DecoctError
from decoct_cli.output import say
lazy from decoct_report.words import size
lazy from decoct_store.backup import back_up
lazy from decoct_store.backup import restore as restore_from
lazy from decoct_store.cleanup import clean_up
lazy from decoct_store.settings import read_settings
lazy from decoct_store.store import Store


def backup(folder: Path) -> None:
    """Copy all that the service holds into a folder, or update the copy there. The service may be running."""
    if missing := back_up(_existing_store(), folder):
        raise DecoctError(
            f"The backup lacks {len(missing):,} files that storage does not have, such as {missing[0]}. "
            "If their job was deleted meanwhile, run this again; otherwise check DECOCT_STORAGE_URL"
        )
    say(f"The backup is in {folder}")


def restore(
    folder: Path,
    partly: Annotated[
        bool, Option("--partly", help="Go on without files that are missing or damaged.")
    ] = False,
) -> None:
    """Fill a new service from a backup, before its API and workers start."""
    restore_from(Store(read_settings()), folder, partly=partly)
    say("Restored. Every token that was valid at the backup is valid again.")


def cleanup() -> None:
    """Remove old checkpoints and leftover files, and trim the cache. The API does so every six hours."""
    (store := _existing_store()).prepare()
    freed = clean_up(store, read_settings())
    say(f"Freed {size(freed['leftovers'])} of checkpoints and leftovers, and {size(freed['cache'])} of cache")


def _existing_store() -> Store:
    (store := Store(read_settings())).database.refuse_if_new()
    return store
