"""Makes a frozen program answer to Python's own command line: a script, -c, -m or standard input."""

import getopt
import os
import runpy
import site
import sys
import traceback
from pathlib import Path
from types import ModuleType

PROGRAMS = Path(sys.executable).parent


def leave_no_trace() -> None:
    """The loader has read PyInstaller's variables by now. In git or bwrap they would load our libraries."""
    for name in [name for name in os.environ if name.startswith("_PYI_")]:
        del os.environ[name]
    os.environ.pop("LD_LIBRARY_PATH", None)
    if "LD_LIBRARY_PATH_ORIG" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")


def interpret(arguments: list[str]) -> None:
    flags, words = _parse(arguments)
    if flags & {"-V", "--version"}:
        print("Python", sys.version.split()[0])
        return
    sys.argv = words
    if not flags & {"-I", "-P"}:
        sys.path.insert(0, os.getcwd() if words[0].startswith("-") else str(Path(words[0]).resolve().parent))
    sys.dont_write_bytecode = True
    site.setquit()
    site.sethelper()
    try:
        _run(words)
    except Exception as error:
        # A model reads the traceback, and should find only its own frames there.
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals in (globals(), vars(runpy)):
            frames = frames.tb_next
        traceback.print_exception(error.with_traceback(frames))
        sys.exit(1)


def _parse(arguments: list[str]) -> tuple[set[str], list[str]]:
    """Python's own options, and the program with its arguments. All after -c or -m is the program's."""
    for end in range(1, len(arguments) + 2):
        try:
            options, rest = getopt.getopt(arguments[:end], "c:m:W:X:BEIPSVbqsu", ["version"])
        except getopt.GetoptError as error:
            if error.opt in ("c", "m", "W", "X") and end < len(arguments):
                continue
            print(f"{error}. This Python takes a script, -c, -m or standard input.", file=sys.stderr)
            sys.exit(2)
        if options and options[-1][0] in ("-c", "-m"):
            rest = [*options[-1]]
        if rest:
            break
    return {name for name, _ in options}, [*rest, *arguments[end:]] or ["-"]


def _run(words: list[str]) -> None:
    if words[0] == "-m":
        runpy.run_module(words.pop(1), run_name="__main__", alter_sys=True)
    elif words[0] in ("-c", "-"):
        name, source = (
            ("<string>", words.pop(1)) if words[0] == "-c" else ("<stdin>", sys.stdin.buffer.read())
        )
        main = sys.modules["__main__"] = ModuleType("__main__")
        exec(compile(source, name, "exec"), vars(main))
    else:
        runpy.run_path(words[0], run_name="__main__")
