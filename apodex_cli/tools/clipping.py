"""Fits long output into the context."""

from apodex_cli.tools.secrets import explained
from apodex_cli.tools.workspace import Workspace
from sandbox.jail import CommandResult

_LONGEST_LINE = 200


def clip(text: str, char_budget: int, whole: str | None = None) -> str:
    """Keeps the start and, because errors come last, more of the end. `whole` is a file that has it all."""
    if len(text) <= char_budget:
        return text
    head, tail = text[: char_budget // 3], text[char_budget // 3 - char_budget :]
    # Half of a line misleads, so the cuts move to a line's end where one is near.
    if len(stump := head.rpartition("\n")[2]) < min(len(head) // 2, _LONGEST_LINE):
        head = head[: -len(stump) - 1]
    if len(stump := tail.partition("\n")[0]) < min(len(tail) // 2, _LONGEST_LINE):
        tail = tail[len(stump) + 1 :]
    line = text.count("\n", 0, len(head) + 1) + 1
    where = f". Read them in {whole}, from start_line={line}" if whole else ""
    return f"{head}\n[... {len(text) - len(head) - len(tail)} characters omitted{where} ...]\n{tail}"


async def clip_pageable(text: str, workspace: Workspace, char_budget: int) -> str:
    """Like `clip`, and the model can read what is left out."""
    return clip(text, char_budget, await workspace.spill(text) if len(text) > char_budget else None)


def describe(result: CommandResult, timeout: float, char_budget: int) -> str:
    return with_ending(clip(result.output.rstrip(), char_budget), result, timeout)


def with_ending(output: str, result: CommandResult, timeout: float) -> str:
    """A command's output, with how the command ended."""
    output = explained(output)
    if result.note:
        output = f"{output}\n[{result.note}]".lstrip()
    if result.timed_out:
        return f"{output}\n[stopped after {timeout:g} s: it may loop for ever or wait for something]".lstrip()
    if result.exit_code:
        return f"{output}\n[exit code {result.exit_code}]".lstrip()
    return output or "[no output, exit code 0]"
