"""Jobs that go wrong now and then, as a real shop's do."""

import random
import time

PRICES = {"mug": 900, "shirt": 2400, "poster": 1500}


class AddressError(Exception):
    pass


def price_basket(order: int, items: list[str]) -> int:
    return sum(PRICES[item] for item in items)


def sync_customer(customer: int, api_key: str) -> None:
    time.sleep(0.2)  # the CRM
    if random.random() < 0.3:
        raise TimeoutError(f"the CRM did not answer for customer {customer}")


def check_address(order: int, postcode: str) -> None:
    if not postcode.isdecimal():
        raise AddressError(f"order {order} has no such postcode: {postcode!r}")


def export_sales() -> str:
    time.sleep(45)
    return "sales.csv"
