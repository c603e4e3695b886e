"""`apodex models`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Manage the stored models.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str | None, typer.Option("--name", metavar="NAME", help="Store it under this name.")]


@app.command("list")
def list_models() -> None:
    """List the stored models, other programs' models, and those that can be pulled by name."""
    from apodex_cli.frontends import models

    models.print_models()


@app.command()
def pull(
    model: Annotated[
        str | None,
        typer.Argument(
            metavar="MODEL",
            help="A name from the list, owner/repo:file.gguf, or owner/repo for safetensors. "
            "The default is the best that fits.",
        ),
    ] = None,
    name: Name = None,
) -> None:
    """Download a model and its projector from Hugging Face. An interrupted download resumes."""
    from apodex_cli.frontends import models

    models.pull(model, name)


@app.command("import")
def import_models(
    path: Annotated[
        Path, typer.Argument(help="A GGUF file, a safetensors or GPTQ folder, or another machine's store.")
    ],
    name: Name = None,
) -> None:
    """Copy models into the store and verify them, without the network."""
    from apodex_cli.frontends import models

    raise typer.Exit(models.import_models(path, name))


@app.command("rm")
def remove(name: Annotated[str, typer.Argument(help="A name from the list.")]) -> None:
    """Delete a stored model or an unfinished download. Files outside the store are never touched."""
    from apodex_cli.frontends import models

    models.remove(name)
