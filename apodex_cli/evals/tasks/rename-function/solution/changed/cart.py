from pricing import calc_tax, line_total


def subtotal(lines):
    return sum(line_total(price, quantity) for _, price, quantity in lines)


def total(lines):
    amount = subtotal(lines)
    return amount + calc_tax(amount)
