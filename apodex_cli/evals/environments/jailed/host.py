"""Runs in the environment's jail, on whichever Python 3 is there: host.py FOLDER PACKAGE.

It answers each line of JSON with one. An exception ends it, with the traceback on stderr.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any


class Host:
    def __init__(self, package: str) -> None:
        self._package = importlib.import_module(package)

    def names(self) -> dict[str, Any]:
        return {"names": list(self._package.TASKS)}

    def begin(self, name: str, seed: int) -> dict[str, Any]:
        self._task = self._package.load_task(name, seed=seed)
        self._episode = self._package.Episode(self._task)
        actions = {name: {"doc": each.doc, "cost": each.cost} for name, each in self._task.actions().items()}
        return {"brief": self._task.brief, "actions": actions}

    def act(self, name: str, params: dict[str, Any]) -> dict[str, Any]:
        return {"envelope": self._episode.act(name, params), "done": self._episode.done}

    def solve(self, module: str) -> dict[str, Any]:
        importlib.import_module(module).solve(self._task, self._episode)
        return self.ending()

    def ending(self) -> dict[str, Any]:
        episode = self._episode
        return {"done": episode.done, "result": episode.result, "trajectory": episode.trajectory}


def main(folder: str, package: str) -> None:
    # What the environment prints or reads must not meet the exchange.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[0] = folder
    host = Host(package)
    for line in requests:
        verb, arguments = json.loads(line)
        print(json.dumps(getattr(host, verb)(**arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
