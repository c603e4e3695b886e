import unittest

from paging import page, page_count


class PagingTest(unittest.TestCase):
    def test_page_count(self):
        self.assertEqual(page_count(list("abcdefg"), 3), 3)

    def test_last_page(self):
        self.assertEqual(page(list("abcdefg"), 3, 3), ["g"])
