import money


def label(product):
    return f"{product.name}: {money.format_price(product.cents, product.currency)}"


def listing(products):
    return [label(product) for product in sorted(products, key=lambda product: product.name)]
