"""Fits long output into the context."""

from sandbox.jail import CommandResult


def clip(text: str, char_budget: int) -> str:
    """Keeps the start and, because errors come last, more of the end."""
    if len(text) <= char_budget:
        return text
    head, tail = char_budget // 3, char_budget - char_budget // 3
    return f"{text[:head]}\n[... {len(text) - char_budget} characters omitted ...]\n{text[-tail:]}"


def describe(result: CommandResult, timeout: float, char_budget: int) -> str:
    output = clip(result.output.rstrip(), char_budget)
    if result.note:
        output = f"{output}\n[{result.note}]".lstrip()
    if result.timed_out:
        return f"{output}\n[stopped after {timeout:g} s: it may loop for ever or wait for something]".lstrip()
    if result.exit_code:
        return f"{output}\n[exit code {result.exit_code}]".lstrip()
    return output or "[no output, exit code 0]"
