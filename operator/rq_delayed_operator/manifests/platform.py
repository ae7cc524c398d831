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


@dataclass(frozen=True)
class Platform:
    redis_image: str = "redis:8.2"
    security: SecurityProfile = SecurityProfile.DEFAULT
    default_requests: frozenset[str] = frozenset()
    """What a LimitRange of the namespace requests for a container that doesn't, such as memory."""
    redis_has_shell: bool = True
