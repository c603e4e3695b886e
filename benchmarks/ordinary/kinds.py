"""The kinds of request. A `fault` method says what is wrong with a result, or returns None."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from workspaces import differences, snapshot

# A change may bring its tests and documentation along.
COMPANIONS = ("test_*", "tests/*", "docs/*", "readme*", "history*", "change*", "typings/*")
MOST_LINES_REMOVED = 25
C_HEADERS = "".join(f"#include <{name}.h>\n" for name in ("assert", "string", "hiredis", "sds"))
PRELUDES = {
    "py": """\
import sys
sys.path[:0] = ["src", "."]
def raises(kind, call):
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")
""",
    "js": "const assert = require('assert'), eq = assert.strictEqual, lib = require('./');\n",
    "c": C_HEADERS,
}
GCC = "gcc -Werror=implicit-function-declaration -Ivendor/hiredis -o check check.c"
COMMANDS = {
    "py": [sys.executable, "-I", "check.py"],
    "js": ["node", "check.js"],
    "c": ["sh", "-c", f"{GCC} vendor/hiredis/sds.c vendor/hiredis/alloc.c vendor/hiredis/read.c && ./check"],
}


@dataclass
class Request:
    name: str
    package: str
    prompt: str


@dataclass(kw_only=True)
class Answer(Request):
    """A question, or with `stdin` piped text. `pending` edits are made first, and their diff is piped."""

    reference: str
    wrong: list  # plausible answers, which must fail
    needs: tuple = ()
    rejects: tuple = ()
    longest: int = 3000  # pasting a whole file is not an answer
    stdin: str | None = None
    pending: tuple = ()
    schema: dict | None = None  # with one, the answer must equal the reference as JSON

    def fault(self, before, workspace, stdout):
        if changed := differences(before, snapshot(workspace)):
            return f"changed {', '.join(changed)}"
        if self.schema:
            try:
                return None if json.loads(stdout) == json.loads(self.reference) else "wrong values"
            except ValueError:
                return "not JSON"
        text = re.sub(r"`|\*\*", "", stdout).strip()
        if not 0 < len(text) <= self.longest:
            return f"an answer of {len(text)} characters"
        faults = [f"lacks /{fact}/" for fact in self.needs if not re.search(fact, text, re.I)]
        faults += [f"says /{error}/" for error in self.rejects if re.search(error, text, re.I)]
        return "; ".join(faults) or None


@dataclass(kw_only=True)
class Change(Request):
    """Only the files that `reference` edits, and their companions, may change."""

    reference: list
    language: str
    check: str
    gone: str | None = None  # an old name, which those files may no longer hold

    def fault(self, before, workspace, stdout):
        after = snapshot(workspace)
        changed = differences(before, after)
        targets = {name for name, _, _ in self.reference}
        for name, lines in changed.items():
            if name not in targets and not any(fnmatch(name.lower(), glob) for glob in COMPANIONS):
                return f"changed the unrelated {name}"
            if name not in after or sum(line[0] == "-" for line in lines[2:]) > MOST_LINES_REMOVED:
                return f"removed too much of {name}"
        if self.gone and any(self.gone.encode() in after[name] for name in targets):
            return f"{self.gone} remains"
        # The original tests, whatever has become of the workspace's copies.
        files = before | {name: after[name] for name in targets & after.keys()}
        files[f"check.{self.language}"] = (PRELUDES[self.language] + self.check).encode()
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            command = ["timeout", "30", *COMMANDS[self.language]]
            done = subprocess.run(command, cwd=folder, input="", capture_output=True, errors="replace")
        if done.returncode:
            errors = re.findall(r"(?im)^.*(?:error|assertion).*", done.stderr) or [f"code {done.returncode}"]
            return f"the check failed: {errors[-1].strip()[:160]}" if changed else "changed nothing"
        return None


def record(**properties):
    """A JSON Schema for an object with exactly these properties. A string stands for that type."""
    typed = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": typed, "required": list(typed), "additionalProperties": False}
