"""llama.cpp's own programs, built from the source that our engine is built from."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import resident

from inference.cores import usable_cores
from inference.machine import this_cpu

# What our engine chooses for itself on x86.
ATTENTION = ["-fa", "off", *(["-ctk", "bf16", "-ctv", "bf16"] * ("avx512_bf16" in this_cpu().instructions))]
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def ngrams(match: int, draft: int) -> list[object]:
    return [
        "--spec-type",
        "ngram-simple",
        "--spec-ngram-simple-size-n",
        match,
        "--spec-ngram-simple-size-m",
        draft,
    ]


DRAFTING = ngrams(6, 15)


def build() -> Path:
    """The folder of the programs. Compiling takes about ten minutes, once."""
    script = Path(__file__).parents[1] / "scripts" / "engine-source.sh"
    source = Path(subprocess.run([script], stdout=subprocess.PIPE, text=True, check=True).stdout.strip())
    folder = source / "peers"
    if not (folder / "bin" / "llama-server").exists():
        off = [f"-DLLAMA_{name}=OFF" for name in ("USE_PREBUILT_UI", "BUILD_UI", "OPENSSL", "BUILD_TESTS")]
        subprocess.run(
            ["cmake", "-S", source / "vendor/llama.cpp", "-B", folder, "-DCMAKE_BUILD_TYPE=Release", *off],
            check=True,
        )
        subprocess.run(
            ["cmake", "--build", folder, "-j", str(usable_cores()), "-t", "llama-bench", "llama-server"],
            check=True,
        )
    return folder / "bin"


def measured(
    command: Sequence[object], env: dict[str, str] | None = None, allowed: Sequence[int] = (0,)
) -> tuple[str, float, int]:
    """A command's output, seconds and peak resident bytes."""
    started = time.perf_counter()
    arguments = list(map(str, command))
    with subprocess.Popen(
        arguments,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=env,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in allowed:
        raise SystemExit(f"{' '.join(arguments)} failed: {output[-500:]}")
    return output, time.perf_counter() - started, resident.peak_of(usage)


def llama_bench(
    programs: Path, model: Path, depth: int, prompt: int, reply: int, tuned: bool = False
) -> tuple[float, float, int]:
    """Prompt and generation rates, and peak memory. Mapping the file would count the weights twice."""
    command = [programs / "llama-bench", "-m", model, "-d", depth, "-p", prompt, "-n", reply, "-r", 1]
    command += ["-lm", "none", "-t", usable_cores(), "--no-warmup", "-o", "json"]
    command += [*ATTENTION, "-ub", 64] if tuned else []
    output, _, memory = measured(command, os.environ | (HUGE_PAGES if tuned else {}))
    reading, writing = json.loads(output)
    return reading["avg_ts"], writing["avg_ts"], memory


@contextmanager
def llama_server(programs: Path, model: Path, flags: Sequence[object]) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [programs / "llama-server", "-m", model, "--host", "127.0.0.1", "--port", port, *flags]
    # With any flags it is the tuned server, which gets huge pages as our engine does.
    env = os.environ | (HUGE_PAGES if flags else {})
    process = subprocess.Popen(
        list(map(str, command)), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client:
            while not _healthy(client):
                if process.poll() is not None:
                    raise SystemExit(f"llama-server did not start with {flags}")
                time.sleep(0.05)
            yield client
    finally:
        process.kill()
        process.wait()


def complete(client: httpx.Client, prompt: Sequence[int], text: str) -> dict:
    """Holds the server to the text that our engine wrote, so that both do the same work."""
    grammar = f"root ::= {json.dumps(text, ensure_ascii=False)}"
    body = {"prompt": list(prompt), "grammar": grammar, "temperature": 0, "n_predict": len(text) + 1}
    answer = client.post("/completion", json=body).raise_for_status().json()
    if answer["content"].strip() != text.strip():
        raise SystemExit(f"llama-server wrote {answer['content']!r} and not {text!r}")
    return answer


def _healthy(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False
