"""The command that takes up a one-shot task where it stopped."""

import shlex
from pathlib import Path

from apodex_cli.agent.request import CARRY_ON
from apodex_cli.app.launch import Invocation
from apodex_cli.session.status import Status, Stop
from apodex_cli.verify.tampering.policy import ChangesRefused


def model_flags(invocation: Invocation) -> list[str]:
    """Those that say how the model is loaded. A conversation may not fit another window."""
    flags = invocation.flags
    return [f"--{name}={flags[name]}" for name in ("context", "threads") if name in flags]


def carry_on(session_id: str, stop: Stop, invocation: Invocation, *, as_json: bool) -> str:
    """It repeats the flags that do not come back with a session, except the budgets."""
    flags = invocation.flags
    words = ["apodex", "--json" if as_json else "-p", "--resume", session_id]
    switches = {
        "--yes": flags.get("yes") or stop.status == Status.DENIED,
        "--accept-test-changes": flags.get("accept_test_changes") or isinstance(stop, ChangesRefused),
        "--plan": invocation.plan,
        "--ask": invocation.ask,
        "--allow-net": flags.get("allow_net"),
        "--web" if flags.get("web") else "--no-web": "web" in flags,
        f"--{flags.get('jail')}": flags.get("jail"),
        "--thinking" if flags.get("thinking") else "--no-thinking": "thinking" in flags,
    }
    words += [switch for switch, given in switches.items() if given]
    words += [f"--mount={Path(path).expanduser().absolute()}" for path in flags.get("mount", ())]
    lists = ("env", "writable", "web_block", "web_private")
    words += [f"--{name.replace('_', '-')}={value}" for name in lists for value in flags.get(name, ())]
    words += model_flags(invocation)
    if "workers" in flags:
        words.append(f"--workers={flags['workers']}")
    if "command_timeout" in flags:
        words.append(f"--command-timeout={flags['command_timeout']:g}")
    if invocation.schema_file:
        words.append(f"--output-schema={invocation.schema_file.absolute()}")
    return shlex.join([*words, CARRY_ON])
