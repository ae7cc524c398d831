"""`spec.redis`: where the jobs are kept."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from rq_delayed_operator.spec.base import Model, ObjectName, PodTemplate, Resources, SecretKey, rules


class ManagedRedis(Model):
    storage: str | None = Field(default=None, max_length=16, pattern=r"^[0-9]+(\.[0-9]+)?[MGT]i?$")
    """The volume's size: twice Redis's memory if omitted, and at least 1Gi. A greater one grows it."""
    storage_class_name: ObjectName | None = None
    """The volume's storage class. The cluster's default if omitted."""
    resources: Resources | None = None
    """Redis's CPU and memory, which is 512Mi if omitted. It refuses new jobs at half of its request."""
    fsync: Literal["Always", "EverySecond"] | None = None
    """When writes reach the disk: Always if omitted. With EverySecond, a power cut loses a second of jobs."""
    pod_template: PodTemplate = Field(default={})
    """Merged over Redis's pod, whose container is named redis. A change restarts Redis."""


class Sentinel(Model):
    addresses: list[Annotated[str, Field(max_length=260, pattern=r"^[^\s/@]+:[0-9]{1,5}$")]] = Field(
        min_length=1, max_length=16
    )
    """The sentinels, each as host:port."""
    master_name: str = Field(min_length=1, max_length=128)
    """The name under which the sentinels know the master."""
    password_secret_ref: SecretKey | None = None
    """The sentinels' own password. The master's is redis.passwordSecretRef."""
    username: str | None = Field(default=None, min_length=1, max_length=128)
    """The ACL user on the master."""
    database: int = Field(default=0, ge=0)
    """The database number on the master."""
    tls: bool = False
    """Use TLS towards the sentinels and the master. redis.caSecretRef turns it on too."""


def _external(redis: str) -> str:
    return f"(has({redis}.url) || has({redis}.urlSecretRef) || has({redis}.sentinel))"


def _unchanged_on_managed(field: str) -> str:
    return " == ".join(
        f"(has({redis}.managed) && has({redis}.managed.{field}) ? {redis}.managed.{field} : '')"
        for redis in ("self", "oldSelf")
    )


# The rules about `url` are on the object, because a rule on the string would echo it, password and all.
_RULES = {
    "[has(self.managed), has(self.url), has(self.urlSecretRef), has(self.sentinel)]"
    ".filter(given, given).size() <= 1": "give only one of managed, url, urlSecretRef and sentinel",
    "!has(self.url) || self.url.matches('^rediss?://[^[:space:]]+$')": (
        "url must start with redis:// or rediss:// and hold no spaces"
    ),
    "!has(self.url) || !self.url.matches('://.*:.*@|[?&](ssl_)?password=')": (
        "url must not hold a password: put the URL in a Secret and use urlSecretRef, or use passwordSecretRef"
    ),
    "!has(self.url) || !has(self.caSecretRef) || self.url.startsWith('rediss://')": (
        "caSecretRef needs a url that starts with rediss://"
    ),
    f"{_external('self')} || !(has(self.passwordSecretRef) || has(self.caSecretRef))": (
        "passwordSecretRef and caSecretRef need one of url, urlSecretRef and sentinel"
    ),
    f"{_external('self')} == {_external('oldSelf')}": (
        "switching to or from the managed Redis would strand its jobs: create another DelayedQueue"
    ),
    "self.keyPrefix == oldSelf.keyPrefix": (
        "changing keyPrefix would strand the jobs under the old one: create another DelayedQueue"
    ),
    _unchanged_on_managed("storageClassName"): "managed.storageClassName is fixed",
}


class Redis(Model):
    model_config = ConfigDict(json_schema_extra=rules(_RULES))

    managed: ManagedRedis | None = None
    """Let the operator run one Redis, with a password and a volume. This is the default."""
    url: str | None = Field(default=None, max_length=1024)
    """The URL of your own Redis, without a password."""
    url_secret_ref: SecretKey | None = None
    """A Secret that holds the URL of your own Redis, which may include a password."""
    sentinel: Sentinel | None = None
    """Find your own Redis through Sentinel."""
    password_secret_ref: SecretKey | None = None
    """The password of your own Redis, used when the URL has none."""
    ca_secret_ref: SecretKey | None = None
    """The PEM certificate of the private CA that signed your Redis's certificate."""
    key_prefix: str = Field(default="rq", max_length=128, pattern=r"^[-A-Za-z0-9_.:/{}]+$")
    """RQ's key prefix. For Redis Cluster, give one with a hash tag, such as "{rq}". It can't be changed."""

    @property
    def to_manage(self) -> ManagedRedis | None:
        """The Redis that the operator runs, unless an external one is named."""
        if self.url or self.url_secret_ref or self.sentinel:
            return None
        return self.managed or ManagedRedis()
