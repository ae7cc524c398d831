"""Asks before a step that can't be undone. Every command that asks does it here."""

import sys

import click

yes_option = click.option(
    "--yes",
    "-y",
    is_flag=True,
    help="Don't ask for confirmation. With no terminal, most changes that would ask need this.",
)


def require_consent(step: str, *, yes: bool, is_harmless: bool = False) -> None:
    """Returns only if the person agrees to the step, which is worded like "delete 4 jobs".

    With nobody to ask, a step that `is_harmless` goes ahead.
    """
    has_terminal = sys.stdin and sys.stdin.isatty()
    if yes or (is_harmless and not has_terminal):
        return
    if not has_terminal:
        raise click.ClickException(f"nothing was changed, with no terminal to ask: add --yes to {step}")
    if not click.confirm(f"{step[0].upper()}{step[1:]}?", err=True):
        raise click.ClickException("nothing was changed")
