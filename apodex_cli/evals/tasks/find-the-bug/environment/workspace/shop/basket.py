from shop.catalog import PRODUCTS


def value(basket):
    """What the goods cost. A basket maps a product's name to a quantity."""
    return sum(PRODUCTS[name].cents * quantity for name, quantity in basket.items())


def weight(basket):
    """What the goods weigh."""
    return sum(PRODUCTS[name].grams * quantity for name, quantity in basket.items())
