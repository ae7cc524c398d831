"""Asks before a step that can't be undone. Every command that asks does it here."""

import sys

import click

yes_option = click.option("--yes", "-y", is_flag=True, help="Don't ask. Needed where there is no terminal.")


def require_consent(step: str, *, yes: bool) -> None:
    """Returns only if the person agrees to the step, which is worded like "delete 4 jobs"."""
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise click.ClickException(f"nothing was changed, with no terminal to ask: add --yes to {step}")
    if not click.confirm(f"{step[0].upper()}{step[1:]}?", err=True):
        raise click.ClickException("nothing was changed")
