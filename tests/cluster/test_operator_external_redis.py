"""A resource on a Redis of the user's own: through Sentinel, with TLS from a private CA and passwords."""

import json
import secrets

import trustme

from support.cluster import becomes, condition, delayed_queue, eventually, setting
from support.scaling import replicas

PASSWORDS = {name: f"p@ss/{secrets.token_hex(8)}" for name in ("master", "sentinel", "wrong")}
TLS = """
port 0
tls-cert-file /secret/tls.crt
tls-key-file /secret/tls.key
tls-ca-cert-file /secret/ca.crt
tls-auth-clients no
tls-replication yes
dir /data
"""
CONFIGS = {
    "master.conf": f"""{TLS}
tls-port 6379
requirepass {PASSWORDS["master"]}
maxmemory 100mb
maxmemory-policy allkeys-lru
""",
    "sentinel.conf": f"""{TLS}
tls-port 26379
requirepass {PASSWORDS["sentinel"]}
sentinel resolve-hostnames yes
sentinel announce-hostnames yes
sentinel monitor main cache 6379 1
sentinel auth-pass main {PASSWORDS["master"]}
""",
}
CONNECT = """
import datetime, os, redis, rq_delayed
queue = rq_delayed.DelayedQueue(connection=redis.Redis(
    "cache", db=2, password=os.environ["RQ_DELAYED_REDIS_PASSWORD"],
    ssl=True, ssl_ca_certs=os.environ["RQ_DELAYED_REDIS_CA_FILE"]))
"""


def certificates():
    ca = trustme.CA()
    issued = ca.issue_cert("cache")
    files = {"ca.crt": ca.cert_pem, "tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
    return {name: pem.bytes().decode() for name, pem in files.items()}


def start_redis(namespace):
    def server(name, *flags):
        # A sentinel rewrites its configuration.
        script = f"cp /secret/{name}.conf /data && exec redis-server /data/{name}.conf {' '.join(flags)}"
        return {
            "name": name,
            "image": setting("REDIS_IMAGE"),
            "command": ["sh", "-c", script],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": volume, "mountPath": f"/{volume}"} for volume in ("secret", "data")],
        }

    pod = {
        "containers": [server("master"), server("sentinel", "--sentinel")],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 999,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": "secret", "secret": {"secretName": "cache"}}, {"name": "data", "emptyDir": {}}],
    }
    service = {
        "selector": {"app": "cache"},
        "publishNotReadyAddresses": True,
        "ports": [{"name": "master", "port": 6379}, {"name": "sentinel", "port": 26379}],
    }
    for kind, body in {
        "Secret": {"stringData": PASSWORDS | CONFIGS | certificates()},
        "Service": {"spec": service},
        "Pod": {"spec": pod},
    }.items():
        metadata = {"name": "cache", "labels": {"app": "cache"}}
        namespace.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata, **body})


def spec(password):
    def key(name):
        return {"name": "cache", "key": name}

    sentinel = {
        "addresses": ["cache:26379"],
        "masterName": "main",
        "database": 2,
        "passwordSecretRef": key("sentinel"),
    }
    return {
        "redis": {
            "sentinel": sentinel,
            "passwordSecretRef": key(password),
            "caSecretRef": key("ca.crt"),
            "keyPrefix": "{shop}",
        },
        "timer": {"replicas": 1},
        "workers": [{"autoscaling": {"minReplicas": 0}}],
    }


def assert_no_password_shows(*namespaces):
    for namespace in namespaces:
        shown = json.dumps(namespace.list("delayedqueues,deployments,pods,events")) + namespace.describe()
        assert not [name for name, password in PASSWORDS.items() if password[-16:] in shown]


def test_a_wrong_password_is_named_and_the_right_one_runs_jobs(namespace, operator):
    start_redis(namespace)
    namespace.apply(delayed_queue(**spec("wrong")))

    def names_the_password():
        ready = condition(namespace.get("dq", "app"), "Ready")
        return ready.get("reason") == "RedisUnavailable" and "password" in ready["message"]

    eventually(names_the_password)
    becomes(lambda: replicas(namespace), 1)  # A reading that fails is never taken for an empty queue.
    assert_no_password_shows(namespace, operator)

    namespace.deploy(**spec("master"))
    namespace.wait_saying("allkeys-lru", "RedisWarning")
    assert namespace.list("statefulsets") == []
    namespace.python(
        CONNECT + "queue.enqueue_in(datetime.timedelta(seconds=0.1), 'math.gcd', 12, 18, job_id='gcd')"
    )
    result = CONNECT + "job = queue.fetch_job('gcd'); print(job.key, job.return_value())"
    becomes(lambda: namespace.python(result).split(), ["{shop}:job:gcd", "6"])
    assert_no_password_shows(namespace, operator)
