"""How the console gets a variable that any of several Secrets and ConfigMaps may hold.

The operator reads none of them, so it names that key in each. But a container can list a variable only once:
the source that `envFrom` would let win gets the real name, and the others get numbered ones.
"""

import re
from collections.abc import MutableMapping

REFERENCE = r"\$\$|\$\(([-.\w]+)\)"
"""$(NAME) in a variable's value, or the $$ that escapes it."""
_PREFIX = "RQ_DELAYED_FALLBACK_"


def ranked_name(name: str, rank: int) -> str:
    """Rank 0 wins."""
    return f"{_PREFIX}{rank}_{name}" if rank else name


def adopt(environment: MutableMapping[str, str]) -> None:
    """Gives each variable that is not set the value of its best fallback."""
    matches = filter(None, (re.fullmatch(rf"{_PREFIX}([0-9]+)_(.+)", each) for each in environment))
    adopted: dict[str, str] = {}
    for match in sorted(matches, key=lambda match: int(match[1])):
        value = environment.pop(match[0])
        if match[2] not in environment:
            adopted.setdefault(match[2], value)
    # The kubelet did not know these names, and so left references to them as they were.
    for name, value in list(environment.items()) if adopted else ():
        environment[name] = re.sub(REFERENCE, lambda found: adopted.get(found[1], found[0]), value)
    environment.update(adopted)
