import os
import subprocess
from pathlib import Path

import pytest

from tests.apodex_cli.conftest import APODEX, project, server, user  # noqa: F401
from tests.apodex_cli.seat import Seat
from tests.docs.exemptions import TO_RUN
from tests.docs.pages import calls


class Example:
    """Follows one section of the manual, a command or a block at a time, as the page has it."""

    def __init__(self, section, reader):
        self.left = [piece for piece in TO_RUN if piece.section == section]
        self._user = reader

    def block(self, language):
        assert self.left, "The page has no more examples here."
        piece = self.left.pop(0)
        assert piece.language == language, piece
        assert "://" not in piece.text, "An example that is run may not name a server."
        return piece.text

    def run(self, *choices, exits=0):
        """The next command line, in bash. The model must make all of `choices`."""
        line = self.block("sh")
        self._user.server.will(*choices)
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", line],
            cwd=self._user.project,
            env=self._user.env,
            input="",
            capture_output=True,
            text=True,
        )
        assert (done.returncode, self._user.server.choices) == (exits, []), (line, done.stdout, done.stderr)
        return done

    def sit(self, *choices):
        """The next command line, on a terminal."""
        ((program, *arguments),) = calls(self.block("sh"))
        assert program == "apodex"
        self._user.server.will(*choices)
        return Seat(self._user, *arguments, served=False)


@pytest.fixture
def example(request, user):  # noqa: F811
    """The scripted server is set as a user would set theirs, so that no example needs a flag for it."""
    user.env["APODEX_CLI_ENDPOINT"] = user.server.url
    user.env["PATH"] = f"{Path(APODEX).parent}{os.pathsep}{user.env['PATH']}"
    (user.project / "Makefile").write_text("test:\n\tpython3 -B test_calc.py\n")
    (user.project / "sales.csv").write_text("region,units\nnorth,460\nsouth,300\n")
    followed = Example(request.param, user)
    yield followed
    assert not followed.left, "These examples were not run."
