from pricing import calc, calc_tax


def subtotal(lines):
    return sum(calc(price, quantity) for _, price, quantity in lines)


def total(lines):
    amount = subtotal(lines)
    return amount + calc_tax(amount)
