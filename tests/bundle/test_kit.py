import filecmp
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.apodex_cli.documents.samples import printed, results, save_workbook, scan
from tests.apodex_cli.scripted import bash, call, create, edit, read, say
from tests.sandbox.podman import private_podman

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
ROOT = Path(__file__).parents[2]
OFFLINE = ("unshare", "--user", "--map-current-user", "--net")
CHART = """
import matplotlib.pyplot as plt, pandas as pd
pd.read_excel("sales.xlsx").groupby("town")["sum"].sum().plot.bar()
plt.savefig("/outputs/chart.png")
"""


def shell(user, *words):
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(words, env=user.env, cwd=user.root, **pipe)


def install(user, kit, prefix=()):
    return shell(user, *prefix, "bash", kit / "install.sh", "--offline", kit, "--no-demo")


def linked_copy(kit, user):
    return shutil.copytree(kit, user.root / "copy", copy_function=os.symlink)


def rewrite(path, change):
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(change(data))


def pretend(user, name, script):
    program = user.root / "programs" / name
    program.unlink(missing_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


def test_a_kit_crosses_on_fat32_works_without_git_or_python_and_goes_again(target, kit, small_gguf):
    stick, arrived = target.root / "stick.img", target.root / "arrived"
    subprocess.run(["mformat", "-C", "-F", "-T", "2000000", "-i", stick, "::"], check=True)
    subprocess.run(["mcopy", "-s", "-Q", "-i", stick, kit, "::kit"], check=True, stdin=subprocess.DEVNULL)
    subprocess.run(["mcopy", "-s", "-Q", "-i", stick, "::kit", arrived], check=True)
    stick.unlink()
    (arrived / "model/._name").write_text("what a Mac leaves on a stick")
    assert [path.stat().st_size <= 50 * 2**20 for path in arrived.glob("model/*.gguf.*")] == [True] * 3

    done = install(target, arrived, OFFLINE)
    assert done.returncode == 0 and "The kit will work here." in done.stdout, done.stdout
    older = target.root / "data/apodex-cli/unpacked/older"
    older.mkdir()
    target.env["CDPATH"] = ".:/"
    assert install(target, Path("arrived"), OFFLINE).returncode == 0 and not older.exists()
    shutil.rmtree(arrived)
    data = target.root / "data/apodex-cli"
    stored = data / "models" / small_gguf.parent.name / small_gguf.name
    assert filecmp.cmp(stored, small_gguf, shallow=False)

    save_workbook(target.project / "sales.xlsx", Sales=[["town", "sum"], ["Lyon", 3], ["Nice", 9]])
    before, outputs = target.files(), target.root / "outputs"
    calls = [read("calc.py"), edit("calc.py", "a - b", "a + b"), create("/tmp/chart.py", CHART)]
    calls += [bash("analysis-python /tmp/chart.py"), say("Done.")]
    flags = ("-y", "--outputs", outputs, "--require", "chart.png", "--check", "analysis-python test_calc.py")
    result = target.task(*calls, flags=flags)
    assert (result["status"], result["verified"]) == ("done", True), target.server.results
    assert target.run("revert", "-y").returncode == 0
    assert target.files() == before

    (target.project / "scan.pdf").write_bytes(scan(printed("The rent is due in Nîmes")))
    total, scanned = results(target, call("query_tables", sql="SELECT sum(sum) FROM sales"), read("scan.pdf"))
    assert "12" in total and "Nîmes" in scanned and "by OCR" in scanned

    scripts = (
        "analysis-python -W ignore -uc 'import sys; print(sys.argv[1:], __name__); exit(3)' -q",
        "echo 'import calc, sqlite3; print(calc.add(7, 2))' | analysis-python -",
        "analysis-python -u -munittest --help | grep -c ^usage:",
        "echo '1 / 0' > /tmp/a.py; analysis-python /tmp/a.py",
        "analysis-python -Z; echo status $?",
        "git log --format=%s",
        "analysis-python -c 'import os; os.system(\"env | grep -c -e ^LD_ -e ^_PYI\")'",
    )
    argued, piped, module, failed, unknown, history, leaked = results(target, *map(bash, scripts))
    assert "['-q'] __main__" in argued and "3" in argued
    assert (piped.strip(), module.strip(), leaked.strip()) == ("5", "2", "0")
    assert "status 2" in unknown and history.strip() == "Start"
    assert re.findall(r'File "(.*)"', failed) == ["/tmp/a.py"] and "ZeroDivisionError" in failed

    sessions = sorted(target.root.glob("state/**/*"))
    assert f"export XDG_DATA_HOME={data.parent}" in done.stdout
    del target.env["XDG_DATA_HOME"], target.env["XDG_BIN_HOME"]
    assert str(data / "models") in shell(target, data / "uninstall.sh").stdout
    assert [*(target.root / "bin").iterdir(), *data.iterdir()] == [data / "models"]
    assert stored.exists() and sorted(target.root.glob("state/**/*")) == sessions


def test_the_kits_git_starts_its_own_commands(target, kit):
    subprocess.run(["tar", "-xzf", kit / "programs.tar.gz"], cwd=target.root, check=True)
    git = target.root / "bin/git"
    subprocess.run([git, "repack", "-adq"], cwd=target.project, env={"PATH": "/nowhere"}, check=True)
    assert list(target.project.glob(".git/objects/pack/*.pack"))
    for program in ("git-core/git", "bwrap"):
        loaded = re.findall(
            r"(\S+) => (\S+)", subprocess.check_output(["ldd", git.parent / program], text=True)
        )
        assert [name for name, path in loaded if not path.startswith(str(target.root))] == ["libc.so.6"]


@pytest.mark.parametrize(
    ("pattern", "change"),
    [
        ("model/*.gguf.0001", lambda data: bytes([data[0] ^ 1]) + data[1:]),
        ("model/*.gguf.0002", None),
        ("apodex", lambda data: data[:-1]),
        ("SHA256SUMS", lambda data: data.splitlines(keepends=True)[0]),
        ("SHA256SUMS", lambda data: b""),
        ("scripts/install-kit.sh", lambda data: b""),
    ],
    ids=["flipped bit", "missing piece", "cut file", "cut list", "empty list", "empty script"],
)
def test_a_damaged_kit_is_refused_before_anything_is_written(target, kit, pattern, change):
    copy = linked_copy(kit, target)
    (file,) = copy.glob(pattern)
    rewrite(file, change) if change else file.unlink()
    done = install(target, copy)
    assert (done.returncode, "The kit is damaged" in done.stdout) == (1, True)
    assert not (target.root / "data").exists() and not (target.root / "bin").exists()


def test_another_model_of_the_same_name_is_left_alone(target, kit, small_gguf):
    own = target.root / "data/apodex-cli/models" / small_gguf.parent.name / small_gguf.name
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    done = install(target, kit)
    assert (done.returncode, "holds another model" in done.stdout, own.read_text()) == (1, True, "mine")


def test_another_program_of_the_same_name_is_left_alone(target, kit):
    own = target.root / "bin/apodex"
    own.parent.mkdir()
    own.write_text("mine")
    assert (install(target, kit).returncode, own.read_text()) == (1, "mine")


def test_the_image_is_loaded_where_an_engine_runs(target, kit):
    with private_podman() as variables:
        target.env |= variables | {"PATH": "/usr/bin:/bin:/usr/sbin"}
        assert install(target, kit).returncode == 0
        assert shell(target, "podman", "image", "exists", "localhost/apodex-jail").returncode == 0
    assert not (target.root / "data/apodex-cli/programs").exists()


def test_every_part_comes_with_its_licence(kit, small_gguf):
    filled = {path.parent.name.lower() for path in kit.glob("licences/*/*") if path.name != "METADATA"}
    parts = ("python", "llama.cpp", "git", "bubblewrap", "pyinstaller-", "numpy-", "pandas-", "libstdc++")
    for part in (*parts, small_gguf.parent.name):
        assert any(name.startswith(part) for name in filled), part


@pytest.mark.parametrize(
    ("program", "script", "advice"),
    [
        ("uname", "echo Linux riscv64", "Build it on a machine like this one"),
        ("getconf", "echo glibc 2.17", "a system as old as this one"),
        ("getconf", "exit 1", "not glibc"),
        ("unshare", "exit 1", "Ask the administrator"),
        ("stat", "echo '1280 * 4096'", "5 MB are free"),
    ],
)
def test_the_probe_alone_names_what_is_lacking_and_the_installer_stops(target, kit, program, script, advice):
    pretend(target, program, script)
    done = shell(target, "sh", shutil.copy(kit / "probe.sh", target.root))
    (fault,) = (line for line in done.stdout.splitlines() if line.startswith("fault"))
    assert (done.returncode, advice in fault) == (1, True)
    assert install(target, kit).returncode == 1 and not (target.root / "data").exists()


def test_the_builder_refuses_to_write_over_a_folder_or_past_fat32(tmp_path):
    (tmp_path / "mine").write_text("kept")
    for words in ([tmp_path], ["--split", "4G", tmp_path / "new"]):
        assert subprocess.run([ROOT / "scripts/kit.sh", "--model", "any", *words]).returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
