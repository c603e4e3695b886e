"""The single file's speed as a ratio to a native build's, and how soon each answers --help."""

import argparse
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path


def measure(program: Path, model: Path) -> Iterator[tuple[str, float]]:
    command: list[str | Path] = [program, "bench", "--model", model, "--rounds", "1"]
    for line in subprocess.check_output(command, text=True).splitlines():
        if line.endswith("tokens/s"):
            label, rate, unit = line.rsplit(maxsplit=2)
            yield f"{label}, {unit}", float(rate)
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([program, "--help"], check=True, stdout=subprocess.DEVNULL)
        yield "--help, s", time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("single", type=Path, help="what scripts/bundle.sh built")
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    programs = [Path(sys.executable).with_name("apodex"), arguments.single.resolve()]
    figures: defaultdict[str, defaultdict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
    for turn in range(arguments.rounds):
        for program in reversed(programs) if turn % 2 else programs:
            for label, value in measure(program, arguments.model):
                figures[label][program].append(value)
    print(f"{'':42}{'native':>24}{'single file':>24}")
    for label, values in figures.items():
        native, single = (statistics.median(values[program]) for program in programs)
        spans = [f"({min(values[program]):.2f} to {max(values[program]):.2f})" for program in programs]
        print(f"{label:42}{native:7.2f}{spans[0]:>17}{single:7.2f}{spans[1]:>17}{single / native:7.2f}x")


if __name__ == "__main__":
    main()
