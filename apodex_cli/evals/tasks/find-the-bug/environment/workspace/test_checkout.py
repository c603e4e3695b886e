import unittest

from shop.checkout import amount_due


class CheckoutTest(unittest.TestCase):
    def test_one_teapot(self):
        self.assertEqual(amount_due({"teapot": 1}, "home"), 3360)

    def test_kettle_abroad(self):
        self.assertEqual(amount_due({"kettle": 1}, "abroad", "STAFF"), 4525)

    def test_four_teas(self):
        self.assertEqual(amount_due({"tea": 4}, "home", "SPRING"), 2424)
