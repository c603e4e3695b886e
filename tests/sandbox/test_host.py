"""What the jail takes from the host, and what it leaves there."""

import os
import stat
import subprocess
import sys

import pytest

from sandbox.engine import Engine
from sandbox.system import system_paths
from tests.sandbox.steps import put


def python(code, *arguments, options=()):
    """Without root's right to pass over permissions, whoever runs the tests."""
    confined = ["bwrap", "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/", *options]
    argv = [*confined, sys.executable, "-c", f"import sys; from pathlib import Path\n{code}", *arguments]
    return subprocess.check_output(argv, text=True).strip()


@pytest.mark.parametrize("link", ["project/bin", "project/hop"])
def test_no_engine_is_reached_by_a_link_that_a_command_could_redirect(host, workspace, monkeypatch, link):
    real = put(host / "real/podman", "#!/bin/sh", 0o755).parent
    (host / link).symlink_to(real)
    (host / "outer").symlink_to(host / link)
    monkeypatch.setenv("PATH", f"{host / link}:{host / 'outer'}:{real}")
    assert [engine.client[0] for engine in Engine.installed(distrust=[workspace])] == [f"{real}/podman"]


def test_the_home_folder_is_known_under_another_real_name(host, home, workspace):
    (host / "HOME").mkdir()
    code = "from sandbox.hostpaths import holds_home; print(*(holds_home(Path(p)) for p in sys.argv[1:]))"
    assert python(code, host / "HOME", workspace, options=("--bind", home, host / "HOME")) == "True False"


def test_clearing_up_after_a_call_follows_no_link(host, workspace):
    theirs = put(host / "theirs", mode=0o644)
    code = """
from sandbox.throwaway import throwaway
with throwaway(Path(sys.argv[1]), "call-") as folder:
    (folder / "closed").mkdir()
    (folder / "closed/link").symlink_to(sys.argv[2])
    (folder / "closed").chmod(0o500)
"""
    python(code, workspace, theirs)
    assert (os.listdir(workspace), stat.S_IMODE(theirs.stat().st_mode)) == ([], 0o644)


def test_fedoras_certificates_show_without_its_keys(host):
    public = ("pki/tls/cert.pem", "pki/tls/openssl.d/pkcs11.conf", "pki/java/cacerts", "fedora-release")
    private = ("pki/tls/private/host.key", "pki/entitlement/key.pem", "dnf/dnf.conf")
    files = {name: put(host / "etc" / name) for name in (*public, *private)}
    shown = system_paths(host)
    assert {name for name, file in files.items() if any(map(file.is_relative_to, shown))} == set(public)
