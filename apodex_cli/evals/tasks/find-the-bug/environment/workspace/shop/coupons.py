from shop.percent import percent_of

PERCENT_OFF = {"SPRING": 10, "STAFF": 25}


def discounted(cents, coupon):
    """The amount after a coupon. An unknown coupon takes nothing off."""
    return cents - percent_of(cents, PERCENT_OFF.get(coupon, 0))
