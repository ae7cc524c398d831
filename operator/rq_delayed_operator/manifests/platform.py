"""What the chart and the cluster decide for a resource's pods."""

from dataclasses import dataclass
from enum import StrEnum


class SecurityProfile(StrEnum):
    DEFAULT = "Default"
    """Pods run as a fixed user and group."""
    OPENSHIFT = "OpenShift"
    """The cluster or the image chooses the user and the group."""
    STRICT = "Strict"
    """The same, and workers too have a read-only root."""

    @property
    def fixes_user(self) -> bool:
        return self is SecurityProfile.DEFAULT


SEARCH_PATHS = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class OwnImage:
    """The image that the operator itself runs from."""

    name: str
    version: str
    search_paths: tuple[tuple[str, str], ...]
    """The value that each of SEARCH_PATHS has in it."""
    pull_policy: str | None = None
    pull_secrets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Platform:
    redis_image: str = "redis:8.2"
    security: SecurityProfile = SecurityProfile.DEFAULT
    default_requests: frozenset[str] = frozenset()
    """What a LimitRange of the namespace requests for a container that doesn't, such as memory."""
    redis_has_shell: bool = True
    own_image: OwnImage | None = None
    """Without it there can be no console."""
