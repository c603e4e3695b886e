"""The optional analysis environment, which scripts/analysis-env.sh or a kit installs."""

import sys
from dataclasses import replace

import platformdirs

from apodex_cli.documents.interpreter import interpreter_paths
from sandbox.hostpaths import is_taken, real
from sandbox.plan import Layout

COMMAND = "analysis-python"


def with_analysis(layout: Layout) -> Layout:
    """Puts its one command last on PATH, so `python` stays the project's."""
    folder = real(platformdirs.user_data_path("apodex-cli") / "analysis")
    startup = folder / "jail/startup.bash"
    mounts = (startup.parent, *interpreter_paths(folder))
    installed = startup.exists() and (folder / "bin/python").exists()
    if sys.platform != "linux" or not installed or any(is_taken(real(path)) for path in mounts):
        return layout
    return replace(layout, mounts=(*layout.mounts, *mounts), env={"BASH_ENV": str(startup), **layout.env})
