"""The span of one attempt, and what it says of that attempt's end."""

import re
from typing import NamedTuple

from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode

from rq_delayed.model.attempts import Attempt, State
from rq_delayed.model.calls import function_of
from rq_delayed.model.failures import OUT_OF_RETRIES, class_and_place
from rq_delayed.model.outcomes import Kind

_FRAME = re.compile(r'^[ |]*(  File ".*", line \d+, in \S+)$', re.MULTILINE)
_CLASS = re.compile(r"[\w.<>]+(?=$|:| in | \(job )")
_MOST_FRAMES = 100
_WITHOUT_OUTCOME = {
    State.HANDED_BACK: "handed_back",
    State.INTERRUPTED: "handed_back",
    State.DISOWNED: "dropped",
    State.ABANDONED: "abandoned",
}


class Run(NamedTuple):
    span: Span
    context: Context

    def end(self, attempt: Attempt) -> None:
        """Before the process may exit, so possibly before Redis has the outcome."""
        if not self.span.is_recording():  # it is not sampled, or was ended when the attempt was abandoned
            return
        outcome, function = attempt.outcome, function_of(attempt.claim)
        how = _WITHOUT_OUTCOME.get(attempt.state) or (outcome.kind.value if outcome else "dropped")
        self.span.set_attribute("rq.job.outcome", how)
        if function:
            self.span.set_attribute("code.function.name", function.encode(errors="backslashreplace").decode())
        if how in ("abandoned", Kind.STOPPED):
            self._fail(how, f"the job was {how}")
        elif outcome and (how == Kind.FAILED or (how == Kind.RETRIED and outcome.trace)):
            self._fail_with(outcome.trace or OUT_OF_RETRIES)
        self.span.end()

    def _fail_with(self, trace: str) -> None:
        """With neither the message nor the lines of source: they may hold arguments and secrets."""
        summary = class_and_place(None, trace)
        kind = named[0] if (named := _CLASS.match(summary)) else "_OTHER"
        if frames := _FRAME.findall(trace)[-_MOST_FRAMES:]:
            stack = "\n".join(["Traceback (most recent call last):", *frames, kind])
            self.span.add_event("exception", {"exception.type": kind, "exception.stacktrace": stack})
        self._fail(kind, summary)

    def _fail(self, kind: str, description: str) -> None:
        self.span.set_attribute("error.type", kind)
        self.span.set_status(StatusCode.ERROR, description)
