import unittest

from clock import to_seconds, to_text


class ClockTest(unittest.TestCase):
    def test_to_seconds(self):
        self.assertEqual(to_seconds("1:02:05"), 3725)

    def test_to_text(self):
        self.assertEqual(to_text(3725), "1:02:05")
