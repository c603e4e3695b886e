import pricing


def describe(line):
    name, price, quantity = line
    return f"{quantity} x {name}: {pricing.line_total(price, quantity)}"


def dearest(lines):
    return max(lines, key=lambda line: pricing.line_total(line[1], line[2]))[0]
