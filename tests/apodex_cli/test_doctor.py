import os
import sys

import pytest

from apodex_cli.cli.health.hardware import check_cpu, check_gpu
from inference import machine
from inference.conversation import ModelUnusable
from inference.machine import Build, Cpu, Gpu, card_makers, probe_build
from tests.quant.ggufs import hollow

OFFLINE = ("unshare", "--user", "--map-current-user", "--net")
SUBJECTS = ["engine", "cpu", "gpu", "memory", "models", "jail", "git"]


def faults(done):
    lines = [line.split(maxsplit=2) for line in done.out.splitlines()]
    found = {subject: text for verdict, subject, text in lines if verdict == "fault"}
    assert done.returncode == (6 if found else 0)
    return found


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_a_sound_machine_passes_offline_and_the_project_has_no_say(user, tmp_path):
    user.run("models", "import", hollow(tmp_path / "m.gguf"))
    (user.project / "llama_cpp.py").write_text("raise SystemExit(9)")
    for name in ("git", "bwrap"):
        program(user.project / "bin" / name, "exit 1")
    user.env["PATH"] = f"{user.project / 'bin'}:{user.env['PATH']}"
    before = user.files()
    done = user.run("doctor", prefix=OFFLINE)
    assert faults(done) == {}
    assert [line.split()[1] for line in done.out.splitlines()] == SUBJECTS
    assert user.files() == before


def test_a_missing_or_damaged_model_is_a_fault_unless_a_server_is_used(user, tmp_path):
    assert "apodex models pull" in faults(user.run("doctor"))["models"]
    user.run("models", "import", hollow(tmp_path / "m.gguf"))
    os.truncate(next((tmp_path / "data").rglob("m.gguf")), 100)
    done = user.run("doctor")
    assert faults(done).keys() == {"models"} and "apodex models rm m" in done.out
    user.env["APODEX_CLI_ENDPOINT"] = user.server.url
    assert faults(user.run("doctor")) == {}


def test_the_configured_model_must_fit(user, tmp_path):
    user.env["APODEX_CLI_MODEL"] = str(hollow(tmp_path / "huge.gguf", 8 * 10**12))
    assert "8000.0 GB of weights" in faults(user.run("doctor"))["models"]


@pytest.mark.parametrize("script", [None, "echo broken >&2; exit 1"])
def test_a_missing_or_broken_jail_and_git_get_their_remedies(script, user, tmp_path):
    user.env["PATH"] = str(tmp_path / "bin")
    if script:
        for name in ("git", "bwrap"):
            program(tmp_path / "bin" / name, script)
    found = faults(user.run("doctor"))
    assert "nstall" in found["jail"] and "bubblewrap" in found["jail"]
    assert "apodex doctor" not in found["jail"]
    assert "nstall git" in found["git"]


def test_an_engine_that_does_not_load_is_a_finding(user, tmp_path):
    user.env["LLAMA_CPP_LIB_PATH"] = str(tmp_path)
    assert "install.sh" in faults(user.run("doctor"))["engine"]


def test_an_engine_that_crashes_is_a_finding(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(program(tmp_path / "python", "ulimit -c 0; kill -ILL $$")))
    with pytest.raises(ModelUnusable, match=r"Illegal instruction.*install\.sh"):
        probe_build()


def test_an_engine_for_another_cpu_is_a_finding(monkeypatch):
    compiled = probe_build().instructions
    monkeypatch.setattr(machine, "this_cpu", lambda: Cpu("older", compiled - {min(compiled)}))
    with pytest.raises(ModelUnusable, match=f"compiled for {min(compiled)}, which this CPU lacks"):
        probe_build()


def test_hardware_that_the_engine_leaves_idle_is_noted(tmp_path):
    for slot, (kind, vendor) in enumerate([("0x030000", "0x10de"), ("0x020000", "0x8086")]):
        (tmp_path / str(slot)).mkdir()
        (tmp_path / str(slot) / "class").write_text(f"{kind}\n")
        (tmp_path / str(slot) / "vendor").write_text(f"{vendor}\n")
    makers, plain = card_makers(tmp_path), Build("1", frozenset(), ())
    assert makers == {"NVIDIA"}
    assert "--gpu cuda" in check_gpu(makers, plain).text
    assert check_gpu(makers, Build("1", frozenset(), (Gpu("card", 10**9),))).verdict == "ok"
    assert "install.sh" in check_cpu(Cpu("newer", frozenset({"avx2"})), plain).text
