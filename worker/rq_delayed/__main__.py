import signal
import sys

from rq_delayed import streams


def main() -> None:
    if sys.argv[1:2] in (["worker"], ["timer"], ["console"]):
        # Held until the command has its handlers. As PID 1, an unhandled SIGTERM would be dropped.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
        streams.protect()

    from rq_delayed.cli import cli

    cli(prog_name="rq-delayed")


if __name__ == "__main__":
    main()
