"""The command line. Each command is imported only when it is asked for."""

from pkgutil import resolve_name

import click

COMMANDS = {
    "operator": "rq_delayed_operator.cli:operator",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None


@click.group(cls=LazyGroup, name="rq-delayed")
@click.version_option(package_name="rq-delayed")
def main() -> None:
    """Delayed, recurring and ordinary RQ jobs."""
