"""Takes a model through the command: a task with a call, a revert and a resume, with each one's peak memory.

Usage: python benchmarks/whole_task.py MODEL.gguf [FLAGS FOR APODEX]
Random weights never make a call, so a grammar holds the first reply to one.
The engine computes it as usual. Linux only.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import resident

from apodex_cli.app import model
from apodex_cli.cli.main import main
from apodex_cli.tools.create import CREATE_FILE
from inference.conversation import Pattern, RequiredCall
from inference.dialects.tagged_xml import TaggedXml
from inference.local_conversation import LocalConversation

NOTE = {"path": "note.txt", "content": "Water boils at 100 degrees.\n"}


def held_command() -> None:
    generate, plan_model = LocalConversation.generate, model.plan_model
    call = CREATE_FILE.basic_spec(**{key: {"type": "string", "enum": [text]} for key, text in NOTE.items()})

    forms = [RequiredCall(0, (call,))]

    def held(conversation, request, on_delta):
        form = forms.pop() if forms else Pattern(r"The note is written\.")
        return generate(conversation, replace(request, form=form), on_delta)

    def reported(*arguments):
        *_, plan = planned = plan_model(*arguments)
        print(f"planned {plan.in_memory / 1e9:.1f} GB, with a window of {plan.window}")
        return planned

    LocalConversation.generate, model.plan_model = held, reported
    # Random weights would not end their turn after the call.
    TaggedXml.one_call = True
    try:
        main()
    finally:
        print(f"peak resident {resident.own('VmHWM') / 1e9:.1f} GB")


def step(name: str, arguments: list[str], folder: Path, *, leaves_note: bool) -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, __file__, "--held", *arguments], cwd=folder, check=True)
    if (folder / NOTE["path"]).exists() != leaves_note:
        sys.exit(f"The {name} left the wrong files.")
    print(f"{name}: {time.perf_counter() - started:.0f} s\n", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--held":
        del sys.argv[1]
        held_command()
    else:
        flags = ["-p", "-y", "--no-thinking", "--model", str(Path(sys.argv[1]).resolve()), *sys.argv[2:]]
        with tempfile.TemporaryDirectory() as name:
            step("task", [*flags, "Write a note."], Path(name), leaves_note=True)
            step("revert", ["revert", "--yes"], Path(name), leaves_note=False)
            step("resume", [*flags, "--continue", "Write it again."], Path(name), leaves_note=True)
