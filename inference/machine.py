"""What the engine was compiled for, and what this machine has. Run as a program, it prints the former."""

import ctypes
import json
import platform
import re
import signal
import subprocess
import sys
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from inference.conversation import ModelUnusable

_REBUILD = "Run install.sh on this machine again."
_PROBE_SECONDS = 60
_DEDICATED_GPU, _INTEGRATED_GPU = 1, 2
# Metal calls its GPU dedicated, but the memory is the machine's.
_APPLE_SILICON = (sys.platform, platform.machine()) == ("darwin", "arm64")
_CARD_MAKERS = {"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}
# From llama.cpp's name for a set of instructions to the kernel's.
_INSTRUCTIONS = {
    **{name: name.lower() for name in ("SSSE3", "AVX", "AVX2", "AVX_VNNI", "F16C", "FMA", "BMI2", "SVE")},
    **{name: name.lower() for name in ("AVX512_VNNI", "AVX512_BF16", "AMX_INT8", "SME")},
    "SSE3": "pni",
    "AVX512": "avx512f",
    "AVX512_VBMI": "avx512vbmi",
    "NEON": "asimd",
    "FP16_VA": "asimdhp",
    "DOTPROD": "asimddp",
    "MATMUL_INT8": "i8mm",
}


@dataclass(frozen=True)
class Gpu:
    name: str
    free_bytes: int
    """0 for one that has no memory of its own."""


@dataclass(frozen=True)
class Build:
    version: str
    instructions: frozenset[str]
    """By the kernel's names."""
    gpus: tuple[Gpu, ...]


@dataclass(frozen=True)
class Cpu:
    name: str
    instructions: frozenset[str]


def usable_gpus() -> tuple[Gpu, ...]:
    """Loads the engine into this process. Call it before loading a model, whose log it would silence."""
    # To ask CUDA what is free takes hundreds of MB of the card, until the process that asked has ended.
    return probe_build().gpus if any(dedicated for _, dedicated in _devices()) else _measured_gpus()


def probe_build() -> Build:
    """Asks a child process, because a build for another CPU kills the process that loads it."""
    # -I keeps the working folder, which may hold anything, off the child's import path.
    command = [sys.executable, "-I", "-m", __name__]
    try:
        child = subprocess.run(command, capture_output=True, errors="replace", timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        raise ModelUnusable(f"llama.cpp hangs as it loads. Check the GPU's driver. {_REBUILD}") from None
    if child.returncode < 0:
        raise ModelUnusable(f"llama.cpp crashes ({signal.strsignal(-child.returncode)}). {_REBUILD}")
    if child.returncode:
        reason = child.stderr.strip().rpartition("\n")[2]
        raise ModelUnusable(f"llama.cpp does not load ({reason}). {_REBUILD}")
    facts = json.loads(child.stdout.splitlines()[-1])
    compiled = re.findall(r"(\w+) = 1", facts["system"])
    instructions = frozenset(_INSTRUCTIONS[name] for name in compiled if name in _INSTRUCTIONS)
    # A portable build asks the processor itself, which knows instructions that an older kernel does not list.
    could_lack = sys.platform == "linux" and not facts["portable"]
    if could_lack and (lacking := sorted(instructions - this_cpu().instructions)):
        raise ModelUnusable(
            f"llama.cpp was compiled for {', '.join(lacking)}, which this CPU lacks. {_REBUILD}"
        )
    return Build(facts["version"], instructions, tuple(Gpu(**gpu) for gpu in facts["gpus"]))


def this_cpu() -> Cpu:
    if sys.platform == "darwin":
        # Every Mac with an ARM core has the dot product. On the others llama-cpp-python turns AVX2 off.
        return Cpu(platform.machine(), frozenset({"asimddp"} if _APPLE_SILICON else ()))
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", text, re.MULTILINE)
    flags = re.search(r"^(?:flags|Features)\s*: (.*)", text, re.MULTILINE)
    return Cpu(name[1] if name else "CPU", frozenset(flags[1].split() if flags else ()))


def card_makers(devices: Path = Path("/sys/bus/pci/devices")) -> set[str]:
    """Of the graphics cards in the machine, whether or not the engine can use them."""
    displays = [each for each in devices.glob("*") if (each / "class").read_text().startswith("0x03")]
    vendors = {(each / "vendor").read_text().strip() for each in displays}
    return {maker for vendor, maker in _CARD_MAKERS.items() if vendor in vendors}


def _devices() -> list[tuple[ctypes.c_void_p, bool]]:
    """Each GPU, and whether it has memory of its own."""
    import llama_cpp

    from inference.backends import ggml, start_backends

    api: Any = llama_cpp
    api.llama_log_set(_silence(), None)
    start_backends()
    ggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    found = []
    for index in range(ggml.ggml_backend_dev_count()):
        device = ctypes.c_void_p(ggml.ggml_backend_dev_get(ctypes.c_size_t(index)))
        if (kind := ggml.ggml_backend_dev_type(device)) in (_DEDICATED_GPU, _INTEGRATED_GPU):
            found.append((device, kind == _DEDICATED_GPU and not _APPLE_SILICON))
    return found


def _measured_gpus() -> tuple[Gpu, ...]:
    from inference.backends import ggml

    ggml.ggml_backend_dev_description.restype = ctypes.c_char_p
    gpus = []
    for device, dedicated in _devices():
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        ggml.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
        name = ggml.ggml_backend_dev_description(device).decode(errors="replace")
        # A full card must not be taken for one that shares the machine's memory.
        gpus.append(Gpu(name, max(1, free.value) if dedicated else 0))
    return tuple(gpus)


@cache
def _silence() -> Any:
    """Cached, because llama.cpp keeps the pointer."""
    import llama_cpp

    return llama_cpp.llama_log_callback(lambda *_: None)


def _print_build() -> None:
    import llama_cpp

    from inference.backends import start_backends

    gpus = [asdict(gpu) for gpu in _measured_gpus()]
    system, portable = llama_cpp.llama_print_system_info().decode(), start_backends()
    print(
        json.dumps({"version": llama_cpp.__version__, "system": system, "gpus": gpus, "portable": portable})
    )


if __name__ == "__main__":
    _print_build()
