import subprocess
import sys


def _run(*options):
    command = [sys.executable, "-BS", "wordfreq.py", "/tests/words.txt", *options]
    return subprocess.check_output(command, text=True).splitlines()


def option_and_default():
    assert _run("--min-length", "4") == ["stone 3", "moss 2", "lantern 1"]
    assert _run() == ["a 6", "of 5", "old 4", "stone 3", "moss 2", "lantern 1"]


def with_top():
    assert _run("--top", "2", "--min-length", "3") == ["old 4", "stone 3"]
    assert _run("--top", "1") == ["a 6"]


def longest_word():
    assert _run("--min-length", "7") == ["lantern 1"]
    assert _run("--min-length", "8") == []
