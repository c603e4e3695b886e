"""What a rename may touch."""

import pytest

from apodex_cli.strategies.guided.routing import Kind
from tests.apodex_cli.scripted import say


@pytest.fixture
def rename(user, server, project):
    def rename(old, new, text):
        user.env["APODEX_CLI_RESTARTS"], server.kind = "true", f"{Kind.RENAME} it"
        (project / "lib.py").write_text(text)
        result = user.task(say(f"{old} -> {new}"), say("Done."), text=f"{old} wird {new}")
        return result, (project / "lib.py").read_text()

    return rename


def test_data_and_other_libraries_keep_the_name(rename, project):
    (project / "pyproject.toml").write_text('[project.scripts]\nrun = "lib:read_csv"\n')
    text = (
        'import pandas as pd\n__all__ = ["{0}"]\n\n\ndef {0}(row):\n    # {0} reads.\n'
        '    return pd.read_csv(row["read_csv"]) or {0}(row)\n'
    )
    result, after = rename("read_csv", "load_csv", text.format("read_csv"))
    assert (after, "lib:load_csv" in (project / "pyproject.toml").read_text()) == (
        text.format("load_csv"),
        True,
    )
    assert result["answer"].endswith("`read_csv` is still mentioned in lib.py.")


@pytest.mark.parametrize(
    "text",
    [
        "class Store:\n    def get(self, table):\n        return table.get(1)\n",
        "def get():\n    pass\n\n\ndef use(fetch):\n    return get(fetch)\n",
    ],
)
def test_a_rename_that_spelling_cannot_settle_is_left_to_the_model(rename, text):
    result, after = rename("get", "fetch", text)
    assert (after, result["exit_code"]) == (text, 3)
