import pytest

from apodex_cli.documents.index import Index
from apodex_cli.documents.library import Library
from apodex_cli.documents.reader import Reader
from sandbox.jail import Jail
from sandbox.plan import Layout


class CountingReader(Reader):
    calls = 0

    async def parse(self, paths, *rest):
        self.calls += 1
        return await super().parse(paths, *rest)


@pytest.fixture
def layout(tmp_path, project):
    (tmp_path / "outputs").mkdir()
    return Layout(project, tmp_path / "outputs", tmp_path / "scratch")


@pytest.fixture
def reader(layout):
    return CountingReader(layout, "bwrap")


@pytest.fixture
async def library(layout, reader):
    return Library(await Jail.open(layout, "bwrap"), reader, Index(layout.scratch / "index.db"))
