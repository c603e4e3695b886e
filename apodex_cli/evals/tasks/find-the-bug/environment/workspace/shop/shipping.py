from shop.units import started_kilos
from shop.zones import ZONES


def postage(grams, zone):
    """The zone's base fee, plus its rate for each started kilogram."""
    rates = ZONES[zone]
    return rates.base + rates.per_kilo * started_kilos(grams)
