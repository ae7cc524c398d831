"""`spec.redis`: where the jobs are kept."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from rq_delayed_operator.spec.base import Model, ObjectName, PodTemplate, Resources, SecretKey, rules


class ManagedRedis(Model):
    storage: str | None = Field(default=None, max_length=16, pattern=r"^[0-9]+(\.[0-9]+)?[MGT]i?$")
    """The size of the volume, such as `2Gi`. The default is twice Redis's memory, and at least `1Gi`.
    Raise it to grow the volume, if its storage class allows that."""
    storage_class_name: ObjectName | None = None
    """The volume's storage class, which can't be changed later. Without it, the cluster's default is used."""
    resources: Resources | None = None
    """Redis's CPU and memory. The default is 50m of CPU, and 512Mi as both request and limit. Redis's
    `maxmemory`, at which it refuses new jobs, is half of the memory request."""
    fsync: Literal["Always", "EverySecond"] | None = None
    """When Redis syncs its append-only file to disk. The default, `Always`, syncs each write.
    `EverySecond` is faster, but a power cut then loses up to a second of accepted jobs."""
    pod_template: PodTemplate = Field(default={})
    """Changes to Redis's pod, whose container is named `redis`. An edit restarts Redis."""


class Sentinel(Model):
    addresses: list[Annotated[str, Field(max_length=260, pattern=r"^[^\s/@]+:[0-9]{1,5}$")]] = Field(
        min_length=1, max_length=16
    )
    """The addresses of the sentinels, each as `host:port`."""
    master_name: str = Field(min_length=1, max_length=128)
    """The name under which the sentinels know the master."""
    password_secret_ref: SecretKey | None = None
    """The Secret with the sentinels' own password. The master's password goes in
    `redis.passwordSecretRef`."""
    username: str | None = Field(default=None, min_length=1, max_length=128)
    """The ACL user to log in as on the master."""
    database: int = Field(default=0, ge=0)
    """The database number on the master."""
    tls: bool = False
    """Whether to use TLS for the sentinels and the master. Setting `redis.caSecretRef` turns it on too."""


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
    """Settings for the Redis that the operator runs if you name none of your own. It is one pod with a
    password, a volume and an append-only file, and it evicts no keys. It has no replica, so while it
    restarts, jobs wait and producers get connection errors. Producers find its URL under the key `url` of
    the Secret `<name>-dq-redis`."""
    url: str | None = Field(default=None, max_length=1024)
    """The `redis://` or `rediss://` URL of your own Redis. A URL with a password is refused, because it
    would show in every pod's spec."""
    url_secret_ref: SecretKey | None = None
    """The Secret that holds the URL of your own Redis. This URL may include a password."""
    sentinel: Sentinel | None = None
    """The Sentinels through which to find your own Redis."""
    password_secret_ref: SecretKey | None = None
    """The Secret with the password of your own Redis, which is used if the URL has none. The operator
    reads no Secret, so restart the timer and the pools after you change the password."""
    ca_secret_ref: SecretKey | None = None
    """The Secret with the PEM certificate of the private CA that signed your Redis's certificate."""
    key_prefix: str = Field(default="rq", max_length=128, pattern=r"^[-A-Za-z0-9_.:/{}]+$")
    """The prefix of RQ's keys. Redis Cluster needs one with a hash tag, such as `"{rq}"`. It can't be
    changed later, because the jobs under the old prefix would be left behind."""

    @property
    def to_manage(self) -> ManagedRedis | None:
        """The Redis that the operator runs, unless an external one is named."""
        if self.url or self.url_secret_ref or self.sentinel:
            return None
        return self.managed or ManagedRedis()
