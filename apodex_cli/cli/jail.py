"""`apodex jail`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Prepare the container jail.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def build(
    base: Annotated[
        str | None, typer.Option(metavar="IMAGE", help="Start from this Debian or Ubuntu image instead.")
    ] = None,
) -> None:
    """Build the jail's image with Podman or Docker. This downloads Debian and its packages."""
    import asyncio

    from sandbox import images
    from sandbox.choice import working_engine
    from sandbox.hostpaths import holds_home

    project = Path.cwd()
    engine = asyncio.run(working_engine(distrust=() if holds_home(project) else (project,)))
    images.build(engine, base)
    print(f"{engine.name} now has the image {images.IMAGE}.")


@app.command()
def recipe() -> None:
    """Print the image's Containerfile, to change it or build it elsewhere."""
    from sandbox import images

    typer.echo(images.recipe(), nl=False)
