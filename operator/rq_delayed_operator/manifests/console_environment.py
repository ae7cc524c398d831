"""Picks what the console needs from the app's `env` and `envFrom`, which hold all of the app's secrets."""

import re
from collections.abc import Container, Iterator, Sequence

from rq_delayed_operator.manifests.completion import find_container
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_protocol.fallbacks import REFERENCE, ranked_name

READ_BY_THE_CONSOLE = (
    # The operator itself always sets the URL and the key prefix.
    Variable.REDIS_PASSWORD.value,
    Variable.REDIS_CA_FILE.value,
    Variable.SENTINELS.value,
    Variable.SENTINEL_MASTER.value,
    Variable.SENTINEL_PASSWORD.value,
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    Variable.READ_ONLY.value,
    Variable.HIDE_ARGUMENTS.value,
    Variable.PUBLIC_URL.value,
    Variable.USER_HEADER.value,
    Variable.TRUSTED_PROXIES.value,
    "RQ_DELAYED_LOG_LEVEL",
    "RQ_DELAYED_LOG_JSON",
    "RQ_DELAYED_LOG_FORMAT",
    "RQ_DELAYED_DATE_FORMAT",
    "TZ",
)
_KEY_REFERENCES = {"configMapRef": "configMapKeyRef", "secretRef": "secretKeyRef"}


def needed(
    listed: Sequence[Object], env_from: Sequence[Object], *, theirs: Container[str], pod_template: Object
) -> list[Object]:
    """The console's `env`. `listed` is what it would be for a timer, and `theirs` names the app's in it."""
    by_name = {each["name"]: each for each in listed}
    own = find_container(pod_template, "console")
    wanted = [
        *(name for name in by_name if name not in theirs),
        *READ_BY_THE_CONSOLE,
        *_referred_to(str(own)),
    ]
    for name in wanted:  # which grows
        wanted += [
            each for each in _referred_to(by_name.get(name, {}).get("value", "")) if each not in wanted
        ]
    # A variable in `env` would win over an `envFrom` that the console's own podTemplate has.
    sources = [*env_from, *more] if isinstance(more := own.get("envFrom"), list) else env_from
    picked = [
        {"name": ranked_name(name, rank), "valueFrom": source}
        for name in dict.fromkeys(wanted)
        if name not in by_name
        for rank, source in enumerate(_keys_for(name, sources))
    ]
    # As from `envFrom`, these come first, so that the others can refer to them.
    return picked + [each for each in listed if each["name"] in wanted]


def _referred_to(text: str) -> list[str]:
    return list(filter(None, re.findall(REFERENCE, text, re.ASCII)))


def _keys_for(name: str, env_from: Sequence[Object]) -> Iterator[Object]:
    """Each key that could become this variable, beginning with the one that would win."""
    for source in reversed(env_from):
        try:
            prefix = source.get("prefix") or ""
            if name.startswith(prefix) and (key := name.removeprefix(prefix)):
                for whole, single in _KEY_REFERENCES.items():
                    if source.get(whole):
                        yield {single: {"name": source[whole]["name"], "key": key, "optional": True}}
        except (AttributeError, LookupError, TypeError):
            continue  # It is malformed, and the API server says how, of a pod that has it whole.
