"""Tells the model when the jail is the likely cause of a failure, and what the user could open.

It goes by the output and the plan alone, so a note gives away nothing about the host.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from sandbox.hostpaths import within
from sandbox.plan import WORKSPACE, Access, Blank, Plan

KILLED = 137
IGNORED = "is listed in .apodexignore, so it cannot be read or changed. Do without it."
FROZEN = (
    "is read-only, because no checkpoint holds it (installed packages, very large files). "
    "The user can allow a change that cannot be undone with --writable PATH."
)
PROTECTED = "is read-only: git's files, inputs and apodex's own settings never change in the jail."
READ_ONLY = (
    "The jail allows writes only in /workspace, /outputs, /tmp and ~, and not to installed packages, "
    "very large files or folders full of them. The user can open one of those with --writable PATH."
)
NO_NETWORK = "The jail has no network. Use what is installed; the user can allow it with --allow-net."
RUN_AGAIN = "If the jail got in the way of its writes, run it again: the next command writes directly."

UNREACHABLE = re.compile(
    r"(?i)network is unreachable|could(n't| not) resolve|failure in name resolution|name or service not known"
    r"|EAI_AGAIN|ENETUNREACH|ENOTCACHED|UnknownHostException|unable to resolve host|dns error|no such host"
    r"|network (connectivity is|was) disabled|offline mode|--offline was specified|\(from versions: none\)"
    r"|disabled by GOPROXY=off|Unknown host|Could not (transfer artifact|GET ')|No plugin found for prefix"
    r"|Failed to establish a new connection|could not be found in registry index"
)
_DOWNLOAD_CACHE = re.compile(r"/pkg/mod/|/\.m2/repository/|/registry/(cache|index|src)/")
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS|resource busy|EBUSY")
_UNREADABLE = re.compile(r"(?i)no such file|permission denied|ENOENT|EACCES|not found|cannot (open|hash)")
_ABSOLUTE = re.compile(r"(?<![\w./~:-])/[\w.@+-]+(?:/[\w.@+-]+)+")
_VARIABLE = re.compile(
    r"(?s)\b([A-Z][A-Z0-9_]{2,60})(?:: unbound variable|\W? (?:environment variable )?(?:is not|must be) set)"
    r"|environ\b.{0,400}KeyError: '(\w{1,60})'"
)


def put_right(paths: list[Path]) -> str | None:
    if not paths:
        return None
    return (
        f"The command set up or replaced {paths[0].name!r}, which could make programs run outside the jail "
        "or lift a guard. What it made was renamed to end in .disarmed; only the user may put it in place."
    )


def assigned(paths: Sequence[str]) -> str:
    return f"Your assignment lets you write only in {', '.join([*paths, '/tmp'])}."


def refusals(output: str) -> str:
    """The lines that tell of a write to something read-only."""
    return "\n".join(filter(_READ_ONLY.search, (line[:1000] for line in output.splitlines())))


def likely_cause(
    exit_code: int, output: str, plan: Plan, access: Access, ignored: Callable[[], list[Path]]
) -> str | None:
    lines = [line[:1000] for line in output.splitlines()]
    unreadable = "\n".join(filter(_UNREADABLE.search, lines))
    refused = refusals(output)
    words = set(re.findall(r"[\w.@+-]+", f"{unreadable}\n{refused}"))
    if path := next((path for path in ignored() if path.name in words), None):
        return f"{path.name} {IGNORED}"
    if re.search(r"\.git\b|/inputs/|\.apodex", refused):
        return f"That path {PROTECTED}"
    if not plan.allow_net and _DOWNLOAD_CACHE.search(refused):
        return f"The user's package caches are read-only. {NO_NETWORK}"
    if refused and access.only is not None:
        return f"{assigned(access.only)} Write to a file in place: it cannot be moved or replaced."
    if refused:
        return READ_ONLY
    if not plan.allow_net and UNREACHABLE.search(output):
        return NO_NETWORK
    shown = [WORKSPACE, Path("/proc"), Path("/dev")]
    shown += [mount.target for mount in plan.mounts if not isinstance(mount, Blank) or mount.writable]
    for name in _ABSOLUTE.findall(unreadable)[:20]:
        if not within(Path(name), (*shown, Path("/inputs"))):
            return f"{name} is outside the jail. If it exists, the user can show it with --mount PATH."
    if (found := _VARIABLE.search(output)) and (name := found[1] or found[2]) not in plan.env:
        return f"The user's variables stay outside the jail. The user can pass one with --env {name}."
    if "No space left on device" in output:
        return "The disk is full, or /dev/shm is, which the jail counts as memory."
    if "fork: " in output and "Resource temporarily unavailable" in output:
        return f"The jail allows {plan.limits.processes} processes. Start fewer at once."
    if exit_code == KILLED:
        return "The command was killed, probably because it ran out of memory."
    return None
