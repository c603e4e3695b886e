"""An executable environment: find the code of a safe, with three probes. Tests copy it into a package."""

from types import SimpleNamespace

TASKS = ["safe"]
BRIEF = """Open the safe on floor {floor}.

ACTIONS
  look()                 -> the dial
  probe(guess, note=...) -> whether the code is higher
  open(code)             -> ends the episode
"""


def load_task(name, seed=0):
    costs = {"look": 0, "probe": 1, "open": 0}
    actions = {name: SimpleNamespace(doc=f"{name} it", cost=cost) for name, cost in costs.items()}
    return SimpleNamespace(brief=BRIEF.format(floor=seed), actions=lambda: actions, code=4200 + seed % 7)


class Episode:
    def __init__(self, task):
        self.code, self.probes = task.code, 3
        self.done, self.result, self.trajectory = False, None, []

    def act(self, name, params):
        print("a line of its own log")
        self.trajectory.append({"action": name, "params": params})
        reply = {"status": "ok", "observation": "a dial"}
        if name == "probe" and not self.probes:
            reply = {"status": "error", "message": "no probes are left"}
        elif name == "probe":
            self.probes -= 1
            reply["observation"] = {"higher": self.code > params["guess"]}
        elif name == "open":
            self.done = True
            self.result = {"score": 1.25 * (params["code"] == self.code), "feedback": [f"it was {self.code}"]}
            reply["observation"] = self.result
        return {"protocol": 1, "budget_remaining": {"probes": self.probes}, **reply}
