def definition():
    from money import format_price

    assert format_price(cents=7, currency="CHF") == "0.07 CHF"
    assert format_price(-1234, "USD") == "-12.34 USD"
    try:
        format_price(100)
    except TypeError:
        return
    raise AssertionError("the currency is optional")


def receipt_module():
    from receipt import receipt, refund
    from records import Order

    for code in ("GBP", "SEK"):
        order = Order([999, 40], code)
        assert receipt(order) == [f"9.99 {code}", f"0.40 {code}", f"Total 10.39 {code}"]
        assert refund(order) == f"Refund -10.39 {code}"


def catalog_module():
    from catalog import listing
    from records import Product

    products = [Product("mug", 800, "CAD"), Product("bowl", 1105, "NOK")]
    assert listing(products) == ["bowl: 11.05 NOK", "mug: 8.00 CAD"]
