"""download_file."""

import hashlib
import json

import pytest
from PIL import Image

from apodex_cli.tools.web.client import MOST_BYTES
from tests.apodex_cli.scripted import call, read, say
from tests.apodex_cli.test_pictures import RED, colours, view
from tests.apodex_cli.web.site import moved, results


def download(url, **arguments):
    return call("download_file", url=url, **arguments)


def test_a_download_is_exact_replaces_nothing_and_can_be_reverted(user, site, project):
    (project / ".env").write_text("API_KEY=sk-9fQ2xL7vB4mZ8rT1wK6pD3yH\n")
    before, data = user.files(), b"a,b\r\n[secret-1],\xff\r\n"
    url = site.serve("/data.csv", data, "text/csv")
    calls = (
        download(site.serve("/latest", moved("/data.csv?sig=1"))),
        download(url),
        download(url, path="./calc.py"),
    )
    first, second, third = map(json.loads, results(user, site, read(".env"), *calls)[1:])
    assert first == {
        "status": "downloaded",
        "path": "/workspace/downloads/data.csv",
        "size_bytes": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
        "content_type": "text/csv",
        "source_url": f"{site.url}/latest",
        "final_url": url,
        "redirect_count": 1,
    }
    assert (second["path"], third["path"]) == ("/workspace/downloads/data-1.csv", "/workspace/calc-1.py")
    assert (project / "downloads/data.csv").read_bytes() == data
    user.run("revert", "-y")
    assert user.files() == before


@pytest.mark.slow
def test_a_server_chooses_no_folder_and_no_special_name(user, site, project):
    def named(at, name):
        return download(site.serve(f"/{at}", "x", headers={"Content-Disposition": f"attachment; {name}"}))

    names = [
        'filename="../../.envrc"',
        "filename=AGENTS.md",
        "filename*=UTF-8''-%C3%A4%0A%1B.txt",
        'filename=".."',
        "filename*0=a; filename*=b",
        "filename*=idna''%ff",
    ]
    guarded = download(site.serve("/hook", "x"), path=".git/hooks/pre-commit")
    *_, refused = results(user, site, *(named(*each) for each in enumerate(names)), guarded)
    saved = {path.name for path in (project / "downloads").iterdir()}
    assert saved == {"envrc", "AGENTS.md.txt", "ä_.txt", "download", "4", "5"}
    assert json.loads(refused)["status"] == "error" and not (project / ".git/hooks/pre-commit").exists()


@pytest.mark.slow
def test_a_folder_gets_the_file_under_its_own_name(user, site):
    url, paths = site.serve("/a.txt", "x"), ["/workspace/downloads", "/outputs", "new/", "b.txt"]
    seen = results(user, site, *(download(url, path=path) for path in paths))
    saved = [json.loads(each)["path"].removeprefix("/workspace/") for each in seen]
    assert saved == ["downloads/a.txt", "/outputs/a.txt", "new/a.txt", "downloads/b.txt"]


@pytest.mark.slow
def test_the_largest_download_still_has_a_checkpoint(user, site, project):
    results(user, site, download(site.serve("/big.bin", bytes(MOST_BYTES))))
    user.run("revert", "-y")
    assert not (project / "downloads").exists()
    user.run("revert", "-y", "--undo")
    assert (project / "downloads/big.bin").stat().st_size == MOST_BYTES


@pytest.mark.slow
def test_a_mere_question_downloads_nothing(user, site):
    (seen,) = results(user, site, download(site.serve("/a", "x")), flags=("--yes", "--ask"))
    assert "Nothing can be written" in seen and site.visits == []


@pytest.mark.slow
def test_a_downloaded_picture_can_be_looked_at(user, server, site):
    Image.new("RGB", (64, 48), RED).save(file := user.root / "flag.png")
    url = site.serve("/flag.png", file.read_bytes(), "image/png")
    _, seen = results(user, site, download(url), view("downloads/flag.png"), say("It is red."))
    assert (seen, colours(server.requests[-2])) == ("It is red.", [RED])
