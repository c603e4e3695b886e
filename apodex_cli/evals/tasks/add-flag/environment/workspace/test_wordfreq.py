import subprocess
import sys
import unittest


def run(*options):
    return subprocess.check_output([sys.executable, "wordfreq.py", "sample.txt", *options], text=True)


class WordfreqTest(unittest.TestCase):
    def test_top(self):
        self.assertEqual(run("--top", "2"), "the 3\nriver 2\n")

    def test_min_length(self):
        self.assertEqual(run("--min-length", "5"), "river 2\nmeets 1\n")
