"""Runs inside the user's own Python, 3.8 or later, and reports on each test of pytest or unittest.

A script that uses neither counts as one test. Each process writes one line of JSON beside this file.
"""

from __future__ import annotations

import atexit
import json
import os
import re
import reprlib
import sys
import threading
import traceback
import unittest
from collections import Counter
from types import FrameType
from typing import Any

_ROOT = os.environ["APODEX_PROBE_ROOT"] + "/"
_TRACES = bool(os.environ.get("APODEX_PROBE_TRACE"))
_ONLY = set(json.loads(os.environ.get("APODEX_PROBE_ONLY") or "[]"))
_UNTRACED = set(json.loads(os.environ.get("APODEX_PROBE_UNTRACED") or "[]"))
_FOLLOWED = os.environ.get("APODEX_PROBE_FOLLOW")
_SCRIPT = ""
_MOST_FOLLOWED = 20_000
_MOST_DESCRIBED = 20
_LONGEST_SHOWN = 100
# To word a failure these run the project's __repr__ and __eq__, which only failing tests would then cover.
_EXPLAINER = re.compile(r"_pytest/(assertion|_io|_code)/|unittest/util")

_names: dict[str, str] = {}
_lines: set[tuple[str, int]] = set()
_returned: dict[tuple[str, int], tuple[str, Any]] = {}
_calls: dict[tuple[str, int], dict[str, Any]] = {}
_by_failed: Counter[tuple[str, int]] = Counter()
_by_passed: Counter[tuple[str, int]] = Counter()
_passed: list[str] = []
_failures: list[dict[str, Any]] = []
_state: dict[str, Any] = {"test": _SCRIPT, "error": None, "outcome": "passed"}


def _name(file: str) -> str:
    """Empty for a file that is not the project's own."""
    if file not in _names:
        path = os.path.realpath(file)
        is_own = path.startswith(_ROOT) and "site-packages" not in path and os.path.isfile(path)
        _names[file] = path[len(_ROOT) :] if is_own else ""
    return _names[file]


def _on_call(frame: FrameType, event: str, value: Any) -> Any:
    file = frame.f_code.co_filename
    if _state["explaining"]:
        return None
    if file not in _names and _EXPLAINER.search(file):
        _state["explaining"] = True
        return _on_explaining
    if not _name(file):
        return None
    _state["calls"] += 1
    return _follower(frame) if _state["test"] == _FOLLOWED and _state["calls"] < _MOST_FOLLOWED else _on_line


def _follower(frame: FrameType) -> Any:
    """Keeps the last call of each function: what it was given, the lines that it ran, and its result."""
    code = frame.f_code
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & 12).count("1")]
    given = [(name, frame.f_locals[name]) for name in names if name in frame.f_locals]
    arguments = [f"{name}={_shown(value)}" for name, value in given if name not in ("self", "cls")]
    callers = (
        (_name(each.f_code.co_filename), line) for each, line in traceback.walk_stack(frame.f_back or frame)
    )
    call: dict[str, Any] = {
        "arguments": ", ".join(arguments),
        "callers": [each for each in callers if each[0]][:30],
    }
    lines: dict[int, None] = {}

    def follow(frame: FrameType, event: str, value: Any) -> Any:
        if event == "line":
            lines[frame.f_lineno], call["raised"] = None, ""
        elif event == "exception":
            call["raised"] = value[0].__name__
        elif event == "return":
            call.update(lines=list(lines), result=_shown(value))
            _calls[_name(code.co_filename), code.co_firstlineno] = call
        _on_line(frame, event, value)
        return follow

    return follow


class _Short(reprlib.Repr):
    """It never cuts a text, since a part of a secret would get past the mask."""

    def repr_str(self, value: Any, level: int) -> str:
        return repr(value) if len(value) <= _LONGEST_SHOWN else f"<{len(value)} characters>"

    def repr_instance(self, value: Any, level: int) -> str:
        text = re.sub(r" (object )?at 0x[0-9a-f]+", "", repr(value))
        return text if len(text) <= _LONGEST_SHOWN else f"<{type(value).__name__}>"


def _shown(value: Any) -> str:
    for count in (12, 3):
        short = _Short()
        short.maxlist = short.maxtuple = short.maxdict = count
        try:
            if len(text := short.repr(value)) <= 2 * _LONGEST_SHOWN:
                return text
        except Exception:
            break
    return f"<{type(value).__name__}>"


def _on_explaining(frame: FrameType, event: str, value: Any) -> Any:
    _state["explaining"] = event != "return"
    return _on_explaining


def _on_line(frame: FrameType, event: str, value: Any) -> Any:
    if event == "line":
        _lines.add((frame.f_code.co_filename, frame.f_lineno))
    elif event == "return" and frame.f_back and frame.f_back.f_code.co_filename != frame.f_code.co_filename:
        _returned[frame.f_back.f_code.co_filename, frame.f_back.f_lineno] = frame.f_code.co_name, value
    return _on_line


def _begin(test: str) -> None:
    _lines.clear()
    _returned.clear()
    _state.update(test=test, error=None, outcome="passed", explaining=False, calls=0)
    if _TRACES:
        tracer = None if test in _UNTRACED else _on_call
        threading.settrace(tracer)
        sys.settrace(tracer)


def _fail(error: BaseException | None) -> None:
    _state.update(outcome="failed", error=_state["error"] or error)


def _end() -> None:
    sys.settrace(None)
    lines = [(_name(file), line) for file, line in list(_lines)]
    if _state["outcome"] == "passed":
        _by_passed.update(lines)
        _passed.append(_state["test"])
    elif _state["outcome"] == "failed":
        _by_failed.update(lines)
        _failures.append(
            _described(_state["test"], _state["error"] if len(_failures) < _MOST_DESCRIBED else None)
        )
    _state.update(test=None, error=None, outcome=None)


def _described(test: str, error: BaseException | None) -> dict[str, Any]:
    if error is None:
        return {"test": test, "message": "", "frames": []}
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1))
    message = f"{type(error).__name__}: {error}".rstrip(": ")
    if isinstance(error, KeyboardInterrupt):
        message = "It does not end."
    elif message == "AssertionError" and frames and frames[-1] in _returned:
        name, value = _returned[frames[-1]]
        message += f": {name} returned {_shown(value)}"
    own = [(_name(file), line) for file, line in frames if _name(file)]
    return {"test": test, "message": message[:20_000], "frames": own[:3] + own[3:][-20:]}


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [item for item in items if item.nodeid in _ONLY] or items


def pytest_runtest_protocol(item: Any) -> None:
    _begin(item.nodeid)


def pytest_runtest_makereport(call: Any) -> None:
    if call.excinfo and _state["test"]:
        _state["error"] = _state["error"] or call.excinfo.value


def pytest_runtest_logreport(report: Any) -> None:
    if _state["test"] == report.nodeid:
        if _state["outcome"] != "failed" and not report.passed:
            _state["outcome"] = report.outcome
        if report.when == "teardown":
            _end()


def pytest_exception_interact(node: Any, call: Any, report: Any) -> None:
    if report.when == "collect":
        _state.update(test=node.nodeid, error=None)
        _fail(call.excinfo.value.__cause__ or call.excinfo.value)
        _end()


def pytest_keyboard_interrupt(excinfo: Any) -> None:
    if _state["test"]:
        _fail(excinfo.value)


def pytest_configure() -> None:
    sys.settrace(None)
    _state.update(test=None, outcome=None)


def _listen(method: str, listener: Any) -> None:
    original = getattr(unittest.TestResult, method)

    def heard(result: Any, test: Any, *arguments: Any) -> Any:
        if "_pytest" not in sys.modules:
            listener(test, *arguments)
        return original(result, test, *arguments)

    setattr(unittest.TestResult, method, heard)


def _uncaught(kind: Any, error: BaseException, trace: Any) -> None:
    if _state["test"] is not None:
        _fail(error)
    sys.__excepthook__(kind, error, trace)


def _report() -> None:
    if _state["outcome"] == "failed":
        _end()
    coverage = [(*place, count, _by_passed[place]) for place, count in _by_failed.items()]
    calls = [{"file": file, **call} for (file, _), call in _calls.items()]
    record = {"passed": _passed, "failures": _failures, "coverage": coverage, "calls": calls}
    with open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.json"), "w") as file:
        file.write(json.dumps(record) + "\n")


_listen("startTest", lambda test: _begin(test.id()))
_listen("stopTest", lambda test: _end())
_listen("addError", lambda test, error: _fail(error[1]))
_listen("addFailure", lambda test, error: _fail(error[1]))
_listen("addSubTest", lambda test, part, error: _fail(error[1]) if error else None)
_listen("addSkip", lambda test, reason: _state.update(outcome="skipped"))
os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__]))
sys.excepthook = _uncaught
atexit.register(_report)
__doc__ += " PYTEST_DONT_REWRITE"
_begin(_SCRIPT)
