from collections import namedtuple

Zone = namedtuple("Zone", "base per_kilo tax_percent")

ZONES = {
    "home": Zone(base=300, per_kilo=100, tax_percent=20),
    "abroad": Zone(base=900, per_kilo=350, tax_percent=0),
}
