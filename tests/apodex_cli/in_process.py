"""Runs the `apodex` command in the test's own process, which spares it a second of imports.

The jail, git and the engine are as real as ever. What concerns the process itself needs a real one.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from unittest import mock

from apodex_cli.cli.main import main
from apodex_cli.frontends.script.cancel_scope import SIGNALS


def run_in_process(arguments, *, cwd, env, stdin):
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(3)]
        files[0].write(stdin)
        files[0].seek(0)
        with ExitStack() as borrowed:
            for number, name in enumerate(("stdin", "stdout", "stderr")):
                _redirect(borrowed, number, name, files[number])
            for number in SIGNALS:
                borrowed.callback(signal.signal, number, signal.getsignal(number))
            borrowed.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, SIGNALS)
            borrowed.enter_context(mock.patch.dict(os.environ, env, clear=True))
            borrowed.enter_context(mock.patch.object(sys, "argv", ["apodex", *arguments]))
            borrowed.enter_context(chdir(cwd))
            code = _exit_code()
        for file in files:
            file.seek(0)
        return subprocess.CompletedProcess(arguments, code, files[1].read(), files[2].read())


def _redirect(stack, number, name, file):
    saved = os.dup(number)
    stack.callback(os.close, saved)
    stack.callback(os.dup2, saved, number)
    os.dup2(file.fileno(), number)
    stream = os.fdopen(number, "w" if number else "r", 1, "utf-8", "backslashreplace", closefd=False)
    stack.enter_context(mock.patch.object(sys, name, stack.enter_context(stream)))


def _exit_code():
    try:
        main()
    except SystemExit as ending:
        return ending.code or 0
    return 0
