from money import format_price


def receipt(order):
    lines = [format_price(cents, order.currency) for cents in order.amounts]
    return [*lines, "Total " + format_price(sum(order.amounts), order.currency)]


def refund(order):
    return "Refund " + format_price(-sum(order.amounts), order.currency)
