from dataclasses import dataclass


@dataclass
class Product:
    name: str
    cents: int
    currency: str


@dataclass
class Order:
    amounts: list[int]
    currency: str
