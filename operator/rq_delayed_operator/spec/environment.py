"""The variables of workers and timers: the operator's, and those that users add."""

from enum import StrEnum, auto

from pydantic import Field

from rq_delayed_operator.spec.base import Model, OpenObject, rules
from rq_delayed_protocol.rules import RULES_GENERATION_VARIABLE, RULES_VARIABLE


class Variable(StrEnum):
    """The environment through which the operator configures workers, timers and the console."""

    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return f"RQ_DELAYED_{name}"

    REDIS_URL = "RQ_REDIS_URL"
    KEY_PREFIX = "RQ_KEY_PREFIX"
    REDIS_PASSWORD = auto()
    REDIS_CA_FILE = auto()
    SENTINELS = auto()
    SENTINEL_MASTER = auto()
    SENTINEL_PASSWORD = auto()
    SERIALIZER = auto()
    PORT = auto()
    RESOURCE = auto()
    PROCESSES = auto()
    CONCURRENCY = auto()
    MAX_JOBS_PER_PROCESS = auto()
    LASTING_PROCESSES = auto()
    UNWIND = auto()
    GRACE_PERIOD = auto()
    ON_INTERRUPT = auto()
    POOL = auto()
    POD = auto()
    RETIRE_FILE = auto()
    VERSION = auto()
    WAIT_FOR_CODE = auto()
    FAILURE_TTL = auto()
    TRIAL_FAILURES = auto()
    VERDICT_FILE = auto()
    SCHEDULES_JSON = auto()
    SCHEDULES_GENERATION = auto()
    QUEUES_JSON = RULES_VARIABLE
    QUEUES_GENERATION = RULES_GENERATION_VARIABLE
    CONSOLE_HOST = auto()
    CONSOLE_TOKEN = auto()
    READ_ONLY = auto()
    HIDE_ARGUMENTS = auto()
    PUBLIC_URL = auto()
    USER_HEADER = auto()
    TRUSTED_PROXIES = auto()


# Pools have fields for these, but stored resources may set them in `env`, and must stay valid.
_ALLOWED = (Variable.MAX_JOBS_PER_PROCESS, Variable.LASTING_PROCESSES, Variable.UNWIND, Variable.FAILURE_TTL)
# Only the console is given these, and `env` may set them for commands in the other pods.
_ALSO_ALLOWED = (
    Variable.READ_ONLY,
    Variable.HIDE_ARGUMENTS,
    Variable.PUBLIC_URL,
    Variable.USER_HEADER,
    Variable.TRUSTED_PROXIES,
)
_RESERVED = [variable.value for variable in Variable if variable not in _ALLOWED + _ALSO_ALLOWED]


class EnvVar(Model):
    name: str = Field(
        min_length=1,
        max_length=256,
        json_schema_extra=rules(
            {
                f"!(self in {_RESERVED})": (
                    "the operator sets this variable: use the matching field of the spec"
                )
            }
        ),
    )
    """The variable's name. Names that the operator sets, such as `RQ_REDIS_URL`, are refused."""
    value: str | None = None
    """The variable's value. As in a pod, `$(NAME)` stands for an earlier variable, such as
    `$(RQ_REDIS_URL)`."""
    value_from: OpenObject | None = None
    """Where the value comes from, such as a `secretKeyRef`, as in a pod."""
