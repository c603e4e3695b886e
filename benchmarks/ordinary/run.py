"""Runs apodex on ordinary requests about real packages, and grades the results.

It needs git, pip, npm, node and gcc. Flags after `--` go to apodex. A request counts as right only if it
passes its grader and exits with 0. The graders run the changed code outside any jail.
"""

import argparse
import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from kinds import Answer, Change
from workspaces import CACHE, checkout, differences, edit, fetch, git, snapshot

TIMEOUT = 150
SETS = {"tuning": ["tuning", "more_tuning"], "held_out": ["held_out"]}
SETS["all"] = SETS["tuning"] + SETS["held_out"]


@contextmanager
def prepared(request, cache):
    """A fresh workspace, its files, and the text to pipe."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = checkout(fetch(request.package, cache), Path(scratch, "project"))
        stdin = None
        if isinstance(request, Answer):
            edit(workspace, request.pending)
            stdin = git(workspace, "diff") if request.pending else request.stdin
        yield workspace, snapshot(workspace), stdin


def flaws(request, cache):
    with prepared(request, cache) as (workspace, before, stdin):
        answer = "Done." if isinstance(request, Change) else request.reference
        wrong = [""] if isinstance(request, Change) else ["", request.prompt, stdin or "", *request.wrong]
        for text in wrong:
            if not request.fault(before, workspace, text):
                yield f"passes with no change and the answer {text[:60]!r}"
        if isinstance(request, Change):
            edit(workspace, request.reference)
        if fault := request.fault(before, workspace, answer):
            yield f"the reference fails: {fault}"
        (workspace / "stray.txt").touch()
        if not request.fault(before, workspace, answer):
            yield "passes with a stray file"


def attempt(request, command, folder, cache):
    folder.mkdir(parents=True, exist_ok=True)
    with prepared(request, cache) as (workspace, before, stdin):
        flags = ["--input", "-"] if stdin else []
        if isinstance(request, Answer) and request.schema:
            schema = workspace.parent / "schema.json"
            schema.write_text(json.dumps(request.schema))
            flags += ["--output-schema", str(schema)]
        # `timeout` is for a run that overlooks its own limit.
        line = ["timeout", "--foreground", "-k", "10", str(2 * TIMEOUT), *command, *flags, request.prompt]
        start = time.monotonic()
        with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as err:
            done = subprocess.run(line, cwd=workspace, input=(stdin or "").encode(), stdout=out, stderr=err)
        seconds = round(time.monotonic() - start, 1)
        if done.returncode in (2, 6, 130):
            raise SystemExit(f"apodex exited with {done.returncode}: see {folder / 'stderr'}")
        changed = differences(before, snapshot(workspace))
        (folder / "diff").write_text("".join(map("".join, changed.values())), "utf-8")
        fault = request.fault(before, workspace, (folder / "stdout").read_text("utf-8", "replace"))
    verdict = "wrong" if fault else "unclaimed" if done.returncode else "right"
    result = {"verdict": verdict, "fault": fault, "exit_code": done.returncode, "seconds": seconds}
    (folder / "result.json").write_text(json.dumps(result | {"prompt": request.prompt}, indent=1))


def measure(requests, command, out, cache):
    results = []
    for request in requests:
        saved = out / request.name / "result.json"
        if not saved.exists():
            attempt(request, command, saved.parent, cache)
        results.append(result := json.loads(saved.read_text()))
        line = "{name:26} {verdict:9} exit {exit_code:<3} {seconds:6.1f} s ".format(
            name=request.name, **result
        )
        print(line, result["fault"] or "", flush=True)
    verdicts = [result["verdict"] for result in results]
    misleading = sum(result["verdict"] == "wrong" and result["exit_code"] == 0 for result in results)
    print(
        f"{verdicts.count('right')} of {len(results)} right, {misleading} wrong with exit 0,",
        f"{verdicts.count('unclaimed')} passing with another exit code,",
        f"median {statistics.median(result['seconds'] for result in results):.1f} s",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--apodex", default="apodex", metavar="PATH")
    parser.add_argument("--model", help="apodex's own default if left out")
    parser.add_argument("--set", choices=SETS, default="tuning")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--out", type=Path, metavar="DIR", help="requests with a result here are not rerun")
    parser.add_argument("--cache", type=Path, default=CACHE, metavar="DIR")
    parser.add_argument("--validate", action="store_true", help="test the graders, with no model")
    split = [*sys.argv, "--"].index("--")
    arguments = parser.parse_args(sys.argv[1:split])
    sets = SETS[arguments.set]
    requests = [request for name in sets for request in importlib.import_module(name).REQUESTS]
    if arguments.only:
        if unknown := set(arguments.only) - {request.name for request in requests}:
            parser.error(f"not in this set: {', '.join(sorted(unknown))}")
        requests = [request for request in requests if request.name in arguments.only]
    if arguments.validate:
        found = [
            f"{request.name}: {flaw}" for request in requests for flaw in flaws(request, arguments.cache)
        ]
        print(*found, f"{len(requests)} requests, {len(found)} flaws", sep="\n")
        raise SystemExit(bool(found))
    if not arguments.out:
        parser.error("give --out DIR, or --validate")
    if not (apodex := shutil.which(arguments.apodex)):
        parser.error(f"cannot run {arguments.apodex}: give --apodex PATH")
    model = ["--model", arguments.model] if arguments.model else []
    command = [os.path.abspath(apodex), "-p", "--yes", *model, "--timeout", str(TIMEOUT)]
    measure(requests, command + sys.argv[split + 1 :], arguments.out, arguments.cache)


if __name__ == "__main__":
    main()
