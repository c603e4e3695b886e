import unittest

import pages


class PagesTest(unittest.TestCase):
    def test_format(self):
        self.assertEqual(pages.format_pages([1, 2, 3, 7]), "1-3,7")

    def test_parse(self):
        self.assertEqual(pages.parse_pages("1-3,7"), [1, 2, 3, 7])

    def test_parse_sorts_and_drops_repeats(self):
        self.assertEqual(pages.parse_pages("4,2,4"), [2, 4])

    def test_parse_refuses_a_backward_range(self):
        with self.assertRaises(ValueError):
            pages.parse_pages("5-2")
