import unittest

import cart
import invoice
import pricing


class ShopTest(unittest.TestCase):
    def test_line_total(self):
        self.assertEqual(pricing.line_total(250, 2), 500)

    def test_total(self):
        self.assertEqual(cart.total([("pen", 100, 3)]), 360)

    def test_describe(self):
        self.assertEqual(invoice.describe(("pen", 100, 3)), "3 x pen: 300")
