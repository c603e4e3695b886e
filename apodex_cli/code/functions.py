"""Picks the functions of a Python file that a model may be asked to write anew."""

from apodex_cli.code.source import Function, python_functions

__all__ = ["Function", "documented_functions"]

_LONGEST_BODY = 40


def documented_functions(path: str, text: str) -> list[Function]:
    """The short functions whose docstring says what they are for."""
    return [
        function
        for function in python_functions(path, text)
        if function.head.docstring.strip("\"' \t\n") and 0 < len(function.body.splitlines()) <= _LONGEST_BODY
    ]
