"""Reads amounts of memory as people type them."""

import re
from typing import Any

import click

# No job process is smaller, so less than this is a slip, such as a number without its unit.
SMALLEST = 16 * 2**20
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


class Size(click.ParamType):  # type: ignore[type-arg]  # not generic in older click
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        """As in Kubernetes, M is 1000 squared and Mi is 1024 squared. Unlike there, m is M."""
        if not (match := _SIZE.fullmatch(str(value).strip())):
            self.fail(f"{value!r} is not an amount of memory: write it like 512Mi or 1.5Gi.", param, ctx)
        number, prefix, is_binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        size = int(float(number) * (1024 if is_binary else 1000) ** power)
        if size < SMALLEST:
            advice = f"the least is {SMALLEST >> 20}Mi, and a usual limit 512Mi or 1.5Gi"
            self.fail(f"{value!r} is only {size:,} bytes: {advice}.", param, ctx)
        return size
