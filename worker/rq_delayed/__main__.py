import os
import signal
import sys
import time

from rq_delayed.worker.patches import standard_streams

PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    if sys.argv[1:2] in (["worker"], ["timer"], ["console"]):
        # Held until the command has its handlers. As PID 1, an unhandled SIGTERM would be dropped.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
        standard_streams.protect()
    if sys.argv[1:2] == ["worker"]:
        _inherit_orphans()
    _adopt_fallbacks()

    from rq_delayed.cli import cli

    cli(prog_name="rq-delayed")


def _inherit_orphans() -> None:
    """The supervisor reaps what jobs leave behind. A wrapper that is PID 1 may not."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def _adopt_fallbacks() -> None:
    """For any command, as `kubectl exec` may run one in the console's pod."""
    from rq_delayed_protocol import fallbacks

    fallbacks.adopt(os.environ)
    time.tzset()


if __name__ == "__main__":
    main()
