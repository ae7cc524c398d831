"""The command line. Each command is imported only when it is asked for."""

import gc
import sys
from importlib import import_module
from importlib.metadata import version
from itertools import pairwise, takewhile
from typing import Any

import click

from rq_delayed.errors import SetupError
from rq_delayed.model.masking import mask_text

COMMANDS = {
    "worker": "rq_delayed.cli.worker:worker",
    "timer": "rq_delayed.cli.timer:timer",
    "enqueue": "rq_delayed.cli.enqueue:enqueue",
    "run": "rq_delayed.cli.schedules:run",
    "info": "rq_delayed.cli.info:info",
    "jobs": "rq_delayed.cli.jobs:jobs",
    "show": "rq_delayed.cli.show:show",
    "errors": "rq_delayed.cli.errors:errors",
    "batches": "rq_delayed.cli.batches:batches",
    "changes": "rq_delayed.cli.change_log:changes",
    "schedules": "rq_delayed.cli.schedules:schedules",
    "schedule": "rq_delayed.cli.schedules:schedule",
    "cancel": "rq_delayed.cli.change:cancel",
    "reschedule": "rq_delayed.cli.change:reschedule",
    "requeue": "rq_delayed.cli.change:requeue",
    "delete": "rq_delayed.cli.change:delete",
    "empty": "rq_delayed.cli.change:empty",
    "pause": "rq_delayed.cli.flow:pause",
    "resume": "rq_delayed.cli.flow:resume",
    "limit": "rq_delayed.cli.flow:limit",
    "release": "rq_delayed.cli.flow:release",
    "copy": "rq_delayed.cli.copy:copy",
    "import-rq-scheduler": "rq_delayed.cli.import_rq_scheduler:import_rq_scheduler",
    "console": "rq_delayed.cli.console:console",
    "operator": "rq_delayed_operator.cli:operator",
}
# We repeat some of RQ's rules, so a minor version is admitted only once the differential tests pass on it.
SUPPORTED_RQ = ("2.6", "2.7", "2.8", "2.9", "2.10", "2.11", "2.12", "3.0", "3.1")


def _check_rq() -> None:
    """Before RQ is imported: with another version, our imports of it would fail in a traceback."""
    installed = version("rq")
    if ".".join(installed.split(".")[:2]) not in SUPPORTED_RQ:
        supported = f"{', '.join(SUPPORTED_RQ[:-1])} or {SUPPORTED_RQ[-1]}"
        raise click.ClickException(f"rq {installed} is installed, but rq-delayed needs rq {supported}")


def _import_command(name: str) -> click.Command:
    """Spares the collector our modules, as they load and at the exit. That is a fifth of a start."""
    module, _, attribute = COMMANDS[name].partition(":")
    if module not in sys.modules:
        gc.disable()
        try:
            import_module(module)
        finally:
            gc.freeze()
            gc.enable()
    command: click.Command = getattr(sys.modules[module], attribute)
    return command


def _refuse_values_of_flags(command: click.Command, args: list[str]) -> None:
    """In `--unwind false` the flag would be on, and "false" a queue or an argument."""
    flags = {name for each in command.params if getattr(each, "is_flag", False) for name in each.opts}
    for flag, word in pairwise(takewhile(lambda arg: arg != "--", args)):
        if flag in flags and word.lower() in ("true", "false"):
            raise click.UsageError(
                f"{flag} takes no value: give it alone, or leave it out. "
                f"If {word!r} is an argument, put it after --."
            )


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        _check_rq()
        try:
            return _import_command(cmd_name)
        except ValueError as error:  # RQ checks RQ_KEY_PREFIX as it is imported
            raise click.ClickException(str(error)) from error

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_values_of_flags(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise click.ClickException(mask_text(str(error))) from error
        except click.UsageError as error:
            error.ctx = None  # one line, without the usage above it
            raise


@click.group(cls=Commands)
@click.version_option(package_name="rq-delayed")
def cli() -> None:
    """Run and manage delayed, recurring and ordinary RQ jobs.

    To start, run `rq-delayed worker --with-timer`. `rq-delayed COMMAND --help` describes a command.
    """
