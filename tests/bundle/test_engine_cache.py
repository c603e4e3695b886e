"""Which compiled engine is used again. A stand-in for uv says where it would be built."""

import os
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/engine-wheel.sh"


def cache_key(folder, switches, card, toolkit):
    for name, says in {
        "nvidia-smi": f"echo {card}",
        "nvcc": f"echo {toolkit}",
        "uv": 'echo "$@"; exit 1',
    }.items():
        (folder / name).write_text(f"#!/bin/sh\n{says}\n")
        (folder / name).chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(folder), "CMAKE_ARGS": switches}
    asked = subprocess.run([SCRIPT], env=env, capture_output=True, text=True).stdout
    return Path(asked.split()[-1]).parent.stem


def test_another_card_or_toolkit_gets_a_new_cuda_build_and_keeps_the_cpus(tmp_path):
    machines = [("8.6", "12.8"), ("8.6", "12.8"), ("12.0", "12.8"), ("8.6", "13.0")]
    assert len({cache_key(tmp_path, "-DGGML_CUDA=ON", *machine) for machine in machines}) == 3
    assert len({cache_key(tmp_path, "", *machine) for machine in machines}) == 1
