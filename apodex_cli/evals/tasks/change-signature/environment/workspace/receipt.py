from money import format_price


def receipt(order):
    lines = [format_price(cents) for cents in order.amounts]
    return [*lines, "Total " + format_price(sum(order.amounts))]


def refund(order):
    return "Refund " + format_price(-sum(order.amounts))
