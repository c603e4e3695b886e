TAX_PERCENT = 20


def line_total(price, quantity):
    """The cost of one line in cents, with a tenth off for ten or more."""
    cost = price * quantity
    return cost - cost // 10 if quantity >= 10 else cost


def calc_tax(amount):
    return amount * TAX_PERCENT // 100
