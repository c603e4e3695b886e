"""Asks the user about what the agent proposes, and remembers standing answers for one session."""

from apodex_cli.frontends.diffs import coloured
from apodex_cli.frontends.questions import NO, YES, Standing, ask
from apodex_cli.frontends.safe import one_line, open_console, plain, without_padding
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.workspace import Declined, Proposal

_ALWAYS = ("a", "always")
_SAVE, _NEVER = ("s", "save"), ("d", "deny")
_LONG = 300
_GRANTS = {
    "network": (
        "The jail has no network. With it, whatever the command can read can leave this machine.",
        "Run it again with the network, this once?",
    ),
    "write": (
        "{path} is read-only, because no checkpoint holds it. A change there cannot be undone.",
        "Run it again with that writable, this once?",
    ),
}


class Approvals:
    def __init__(self) -> None:
        self.always: set[str] = set()
        """The kinds of proposal that need no asking."""
        self._refused_checks: set[str] = set()

    def forget(self) -> None:
        self.always.clear()
        self._refused_checks.clear()

    async def __call__(self, proposal: Proposal) -> None:
        if proposal.kind == "checks":
            await self._checks(proposal.subject)
        elif proposal.kind == "go_on":
            if not await _agreed("A check still fails. Work on it?"):
                raise Stop(Status.UNVERIFIED, f"`{proposal.subject}` still fails.")
        elif proposal.kind == "tests":
            await _tests(proposal.subject)
        elif proposal.kind in _GRANTS:
            await _grant(proposal)
        elif proposal.kind not in self.always:
            await self._change(proposal)

    async def _change(self, proposal: Proposal) -> None:
        action = "Make this change" if proposal.kind == "edit" else "Run this command"
        if proposal.kind == "host":
            action = f"Contact {proposal.subject}, now and for the rest of this session"
        if (lines := proposal.subject.count("\n") + 1) > 1 or len(proposal.subject) > _LONG:
            action += f" ({lines} lines, {len(proposal.subject)} characters, all shown above)"
        choices = f"y, n, a for all {proposal.kind}s in this session"
        standing = [Standing("a", f"Yes, for all {proposal.kind}s in this session", allows=True)]
        if saving := proposal.saving:
            choices += ", s to always allow it, d to always deny it"
            standing.append(Standing("s", "Always allow it", allows=True))
            standing.append(Standing("d", "Always deny it", allows=False))
        answer = await ask(f"{action}? [{choices}, or say what to do instead]", standing)
        if saving and answer.lower() in _SAVE + _NEVER:
            allows = answer.lower() in _SAVE
            said = saving.save("allow" if allows else "deny")
            open_console().print(plain(one_line(said, 2 * _LONG), "dim"))
            if allows:
                return
            raise Declined("Never do this. Do without it.")
        if answer.lower() in NO:
            raise Stop(Status.DENIED, "Declined.")
        if answer.lower() in _ALWAYS:
            self.always.add(proposal.kind)
        elif answer.lower() not in YES:
            raise Declined(answer)

    async def _checks(self, checks: str) -> None:
        if checks not in self._refused_checks:
            console = open_console()
            console.print("This project's .apodex/config.toml asks for these checks on every task:")
            console.print(plain("│ " + without_padding(checks).replace("\n", "\n│ "), "bold"))
            if await _agreed("Run them, now and from now on?"):
                return
            self._refused_checks.add(checks)
        raise Declined


async def _grant(proposal: Proposal) -> None:
    """A no leaves the command failed, and the task goes on."""
    warning, question = _GRANTS[proposal.kind]
    open_console().print(plain(warning.format(path=one_line(short_name(proposal.subject), _LONG)), "yellow"))
    answer = await ask(f"{question} [y, n, or say what to do instead]")
    if answer.lower() not in YES:
        raise Declined("Do without it." if answer.lower() in NO else answer)


async def _tests(diff: str) -> None:
    open_console().print(
        plain("The checks pass only with these changes to the tests:", "yellow"), coloured(diff), sep="\n"
    )
    answer = await ask("Accept them? [y, n, or say what to do instead]")
    if answer.lower() in NO:
        raise Stop(Status.DENIED, "Declined.")
    if answer.lower() not in YES:
        raise Declined(answer)


async def _agreed(question: str) -> bool:
    while (answer := (await ask(f"{question} [y or n]")).lower()) not in YES + NO:
        pass
    return answer in YES
