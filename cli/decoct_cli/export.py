"""`decoct export`: a set as pictures."""

from pathlib import Path
from typing import Annotated

import typer

from decoct.errors import DecoctError
from decoct_cli.output import Overwrite, say
lazy from decoct.artifact import set_file
lazy from decoct_report.image_folder import write_image_folder


def export(
    source: Annotated[Path, typer.Argument(help="A job's folder, or its condensed.safetensors.")],
    out: Annotated[Path, typer.Option(help="The zip to write.")] = Path("images.zip"),
    overwrite: Overwrite = False,
) -> None:
    """Write a set as a zip of class folders of PNG files, for torchvision's ImageFolder."""
    if out.exists() and (not overwrite or out.samefile(set_file(source))):
        raise DecoctError(
            f"{out} exists; choose another --out" + ("" if overwrite else ", or pass --overwrite")
        )
    for warning in write_image_folder(set_file(source), out):
        say(warning)
