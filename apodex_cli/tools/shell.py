"""The bash tool."""

from apodex_cli.tools.clipping import describe
from apodex_cli.tools.tool import Observation, Tool
from apodex_cli.tools.workspace import Workspace


class Bash(Tool):
    name = "bash"
    description = "Run a shell command. Each runs in a fresh shell, and what it starts ends with it."

    command: str

    async def run(self, workspace: Workspace, char_budget: int) -> Observation:
        result = await workspace.command(self.command)
        return Observation(describe(result, workspace.command_timeout, char_budget), ok=result.exit_code == 0)
