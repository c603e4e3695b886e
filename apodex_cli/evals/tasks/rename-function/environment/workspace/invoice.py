import pricing


def describe(line):
    name, price, quantity = line
    return f"{quantity} x {name}: {pricing.calc(price, quantity)}"


def dearest(lines):
    return max(lines, key=lambda line: pricing.calc(line[1], line[2]))[0]
