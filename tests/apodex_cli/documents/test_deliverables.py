import io
import subprocess
from pathlib import Path
from types import SimpleNamespace

import docx
import platformdirs
import pytest
from filelock import FileLock
from PIL import Image

from apodex_cli.documents.reader import Reader
from sandbox import images
from sandbox.errors import FileError
from sandbox.plan import Layout
from tests.apodex_cli.documents.samples import pdf, results, save_workbook
from tests.apodex_cli.scripted import bash, create, read, say
from tests.sandbox.podman import IMAGE, private_podman

REPORT = """
import docx, matplotlib.pyplot as plt, pandas as pd
totals = pd.read_excel("/inputs/ventes été.xlsx").groupby("town")["sum"].sum()
totals.plot.bar()
plt.savefig("/outputs/chart.png")
report = docx.Document()
report.add_paragraph(f"Lyon sold {totals['Lyon']}.")
report.add_picture("/outputs/chart.png")
report.save("/outputs/report.docx")
"""


@pytest.fixture(scope="session")
def analysis_folder():
    folder = platformdirs.user_cache_path("apodex-cli", ensure_exists=True) / "test-analysis"
    with FileLock(f"{folder}.lock"):
        subprocess.run([Path(__file__).parents[3] / "scripts/analysis-env.sh", folder], check=True)
    return folder


@pytest.fixture
def analyst(user, analysis_folder):
    (user.root / "data/apodex-cli").mkdir(parents=True)
    (user.root / "data/apodex-cli/analysis").symlink_to(analysis_folder)
    user.env["PATH"] = "/usr/bin:/bin"
    return user


@pytest.fixture(scope="module")
def podman():
    with private_podman() as variables:
        yield variables


@pytest.mark.parametrize("jail", ["--bwrap", "--docker"])
@pytest.mark.slow
def test_a_spreadsheet_becomes_a_report_with_a_chart(analyst, server, tmp_path, request, jail):
    if jail == "--docker":
        analyst.env |= request.getfixturevalue("podman")
    sales = tmp_path / "ventes été.xlsx"
    save_workbook(sales, Sales=[["town", "sum"], ["Lyon", 3], ["Nice", 9], ["Lyon", 4]])
    flags = (jail, "-y", "--input", sales, "--require", "report.docx", "--require", "chart.png")
    calls = create("/tmp/report.py", REPORT), bash("analysis-python /tmp/report.py"), say("Done.")
    result = analyst.task(*calls, flags=flags)
    assert (result["status"], result["verified"], server.results[1]) == (
        "done",
        True,
        "[no output, exit code 0]",
    )
    assert all(part in server.messages[1]["content"] for part in ("analysis-python", "row 2: Lyon | 3"))
    report = docx.Document(Path(result["outputs_dir"]) / "report.docx")
    assert (report.paragraphs[0].text, len(report.inline_shapes)) == ("Lyon sold 7.", 1)


@pytest.mark.slow
def test_the_environment_is_read_only_and_shadows_nothing(analyst, analysis_folder):
    calls = bash("command -v python3; echo $BASH_ENV$PYTHONPATH"), bash(f"touch {analysis_folder}/lib/new")
    python, touched = results(analyst, *calls)
    assert (python, "Read-only file system" in touched) == ("/usr/bin/python3", True)


def test_an_absent_environment_is_not_announced(user, server):
    user.task(say("Hi."))
    assert "pandas" not in str(server.messages)


@pytest.mark.slow
def test_documents_are_read_beside_an_image_that_has_no_parsers(user, project, podman):
    user.env |= podman | {"APODEX_CLI_IMAGE": IMAGE}
    (project / "a.pdf").write_bytes(pdf("Text"))
    (text,) = results(user, read("a.pdf"), flags=("--docker",))
    assert text.endswith("[page 1]\nText")


@pytest.mark.slow
async def test_where_the_hosts_python_cannot_run_an_old_image_gets_a_remedy(
    project, tmp_path, podman, monkeypatch
):
    for name, value in podman.items():
        monkeypatch.setenv(name, value)
    for module in ("apodex_cli.documents.python_jail", "sandbox.choice"):
        monkeypatch.setattr(f"{module}.sys", SimpleNamespace(platform="darwin", executable="/mac/python"))
    subprocess.run(["podman", "tag", IMAGE, images.IMAGE], check=True)
    (project / "a.pdf").write_bytes(pdf("Text"))
    (tmp_path / "outputs").mkdir()
    reader = Reader(Layout(project, tmp_path / "outputs", tmp_path / "scratch"), "auto")
    with pytest.raises(FileError, match="Rebuild its image: apodex jail build"):
        await reader.parse(["/workspace/a.pdf"])


def test_a_required_file_must_parse_as_its_type(user, project):
    picture = io.BytesIO()
    Image.effect_noise((50, 50), 50).save(picture, "PNG")
    good = {
        "chart.pdf": pdf(""),
        "a.png": picture.getvalue(),
        "a.csv": b'a;b\r\n1;"x\ny"\r\n',
        "a.ipynb": b'{"nbformat": 4, "cells": []}',
    }
    bad = {f"text.{kind}": b"# Report\n" for kind in ("pdf", "docx", "xlsx", "pptx", "ipynb", "png")} | {
        "torn.png": picture.getvalue()[:300],
        "other.ipynb": b"{}",
        "ragged.csv": b"a,b\n1,2\n3,4,5\n",
        "open.csv": b'a,b\n1,"2\n',
        "markdown.csv": b"| a | b |\n| 1 | 2 |\n",
    }
    (project / "made").mkdir()
    for name, data in (good | bad).items():
        (project / "made" / name).write_bytes(data)
    flags = ["-y", "--max-turns", "2", *(word for name in good | bad for word in ("--require", name))]
    result = user.task(bash("cp made/* /outputs"), say("Done."), flags=flags)
    checked = {event["command"].split()[1]: event["passed"] for event in result["checks"]}
    assert checked == dict.fromkeys(good, True) | dict.fromkeys(bad, False)
