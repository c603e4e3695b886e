"""Lists a project's files, as git would, whether or not it is a repository."""

from apodex_cli.code.index import CodeIndex
from apodex_cli.tools.workspace import Workspace

SMALL_PROJECT = 40
"""Up to this many files are simply listed to the model."""
_MOST_BYTES = 4 << 20
_LIST = (
    "{ git ls-files -z --cached --others --exclude-standard 2>/dev/null | LC_ALL=C grep -az . ||"
    " git grep -zl --no-index --exclude-standard '' 2>/dev/null ||"
    " find . -name '.?*' -prune -o -name node_modules -prune -o -type f -printf '%P\\0' 2>/dev/null; }"
    f" | head -c {_MOST_BYTES}"
)


async def project_files(workspace: Workspace) -> list[str]:
    """Shallowest first."""
    return sorted(set(await workspace.records(_LIST)), key=lambda name: (name.count("/"), name))


async def code_index(workspace: Workspace) -> CodeIndex:
    """Up to date."""
    await workspace.code.refresh(await project_files(workspace))
    return workspace.code
