from shop.percent import percent_of
from shop.zones import ZONES


def with_tax(cents, zone):
    """The amount with the zone's tax added."""
    return cents + percent_of(cents, ZONES[zone].tax_percent)
