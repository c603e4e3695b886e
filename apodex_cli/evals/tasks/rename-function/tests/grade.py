import re
from pathlib import Path

LINES = [("clip", 30, 20), ("ink", 550, 1), ("pad", 120, 4)]


def _assert_renamed(file):
    source = re.sub(r"#.*", "", Path(file).read_text())
    assert "line_total" in source
    assert not re.search(r"\bcalc\b", source)


def definition():
    import pricing

    assert not hasattr(pricing, "calc")
    assert [pricing.line_total(70, quantity) for quantity in (0, 9, 10)] == [0, 630, 630]
    assert pricing.calc_tax(995) == 199


def cart_module():
    import cart

    _assert_renamed("cart.py")
    assert (cart.subtotal(LINES), cart.total(LINES)) == (1570, 1884)


def invoice_module():
    import invoice

    _assert_renamed("invoice.py")
    assert invoice.describe(LINES[0]) == "20 x clip: 540"
    assert invoice.dearest(LINES) == "ink"
