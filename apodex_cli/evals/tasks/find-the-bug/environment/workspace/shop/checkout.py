from shop.basket import value, weight
from shop.coupons import discounted
from shop.shipping import postage
from shop.tax import with_tax


def amount_due(basket, zone, coupon=None):
    """The goods less any coupon, plus postage, with tax on both."""
    goods = discounted(value(basket), coupon)
    return with_tax(goods + postage(weight(basket), zone), zone)
