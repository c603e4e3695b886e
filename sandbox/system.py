"""The part of the operating system that a jail sees."""

import os
import pwd
import sys
from pathlib import Path

from sandbox.plan import HOME, HOSTNAME, Bind

_PROGRAMS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
# Chosen one by one, because /etc also holds keys, and package managers' settings with tokens in them.
_SETTINGS = (
    *("alternatives", "ld.so.cache", "localtime", "timezone", "*-release", "debian_version"),
    *("protocols", "services", "mime.types", "magic", "fonts", "terminfo"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "pki/tls/openssl.d"),
    *("pki/ca-trust", "pki/java/cacerts"),
    *("python3*", "perl", "java*", "maven/m2.conf", "maven/logging", "clang", "R", "texmf", "texlive"),
)


def system_paths(root: Path = Path("/")) -> list[Path]:
    programs = [path for name in _PROGRAMS if (path := root / name).exists()]
    return programs + [path for pattern in _SETTINGS for path in (root / "etc").glob(pattern)]


def generate_etc(folder: Path, *, allow_net: bool) -> list[Bind]:
    """The files that name users and hosts, knowing only this user and this jail."""
    uid, gid = os.getuid(), os.getgid()
    files = {
        "passwd": f"{user_name()}:x:{uid}:{gid}::{HOME}:/bin/bash\n",
        "group": f"{user_name()}:x:{gid}:\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
    }
    if allow_net:
        for name in ("hosts", "resolv.conf"):
            if (hosts_own := Path("/etc", name)).exists():
                files[name] = files.get(name, "") + hosts_own.read_text(errors="replace")
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return [Bind(Path("/etc", name), folder / name) for name in files]


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return "user"


def host_sockets() -> list[Path]:
    """The Unix sockets that the host's programs have bound. A read-only mount does not stop a connection."""
    if sys.platform != "linux":
        # There the jail is in a virtual machine, and a socket belongs to one kernel.
        return []
    rows = (line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines())
    names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    return [Path(os.path.realpath(name)) for name in names if os.path.exists(name)]
