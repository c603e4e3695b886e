import unittest

from money import format_price
from receipt import receipt
from records import Order


class ReceiptTest(unittest.TestCase):
    def test_format_price(self):
        self.assertEqual(format_price(1250, "EUR"), "12.50 EUR")

    def test_receipt(self):
        self.assertEqual(receipt(Order([100, 205], "EUR")), ["1.00 EUR", "2.05 EUR", "Total 3.05 EUR"])
