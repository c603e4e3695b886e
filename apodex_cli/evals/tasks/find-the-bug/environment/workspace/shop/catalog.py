from collections import namedtuple

Product = namedtuple("Product", "cents grams")

PRODUCTS = {
    "tea": Product(cents=450, grams=250),
    "teapot": Product(cents=2400, grams=900),
    "kettle": Product(cents=3900, grams=1300),
}
