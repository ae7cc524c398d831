"""Seeded resources with odd quantities, names and templates."""

from copy import deepcopy

from support.cluster import delayed_queue

AMOUNTS = [
    *("512Mi", "1.5Gi", "500m", "2", "1e3", " 1G ", ".5", "+1Ki", "100n", "0", "9999Ei", "1181116006400m"),
    *("512MB", "512m", "1 Gi", "1,5", "-1", "", "1e999999", "1K", 0.5, 512, 2**62, 1e300, True, [], {}),
]
VALUES = [
    None,
    "",
    "a b",
    "é",
    "$(X)",
    "A" * 300,
    "512MB",
    "/",
    0,
    -1,
    1.5,
    2**40,
    True,
    [],
    [None],
    ["a"],
    {},
]
NAMES = ["a", "a-0", "x" * 40, "worker", "a-dq-redis"]
POOL_NAMES = ["0", "1e3", "true", "x" * 15, "a-b", "timer"]
TEXTS = [
    "a",
    "--burst",
    "$(X)",
    "é ü",
    "a,b",
    "'\"",
    "a=b",
    "1X",
    "x" * 128,
    "\u00a0",
    "a\x00b",
    "\U0001f600",
]
RESOURCES = ["cpu", "memory", "ephemeral-storage", "example.com/gpu", "hugepages-2Mi", "Memory", "a b"]


def template(container):
    """A valid one, with many kinds of field."""
    locked = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True}
    ours = {
        "name": container,
        "env": [
            {"name": "LIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1m"}}}
        ],
        "resources": {"limits": {"memory": "1Gi"}},
        "volumeMounts": [{"name": "cache", "mountPath": "/cache"}],
        "livenessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 5},
        "lifecycle": {"preStop": {"sleep": {"seconds": 1}}},
        "securityContext": locked,
    }
    sidecar = {
        "name": "proxy",
        "image": "proxy:1",
        "restartPolicy": "Always",
        "ports": [{"containerPort": 80}],
    }
    return {
        "metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}},
        "spec": {
            "containers": [ours],
            "initContainers": [sidecar],
            "volumes": [{"name": "cache", "emptyDir": {"sizeLimit": "1Gi"}}],
            "nodeSelector": {"disk": "ssd"},
            "tolerations": [{"key": "spot", "operator": "Exists"}],
            "securityContext": {"runAsUser": 1000},
            "shareProcessNamespace": False,
        },
    }


def places(node, path=()):
    for key, value in enumerate(node) if isinstance(node, list) else node.items():
        yield node, key, (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def odd_resource(random):
    """A resource with one oddity among its odd names, and the words of which a complaint must have one."""
    pool = {"name": random.choice(POOL_NAMES), "queues": [random.choice(TEXTS[:9])]}
    resource = delayed_queue(random.choice(NAMES), workers=[pool, {}], timer={}, redis={"managed": {}})
    spec = resource["spec"]
    spec["console"] = {}
    container, owner = random.choice(
        [
            *[("worker", pool)] * 2,
            ("timer", spec["timer"]),
            ("redis", spec["redis"]["managed"]),
            ("console", spec["console"]),
        ]
    )
    kind = random.choice(["amount", "amount", "text", "template", "template", "template"])
    if kind == "amount":
        name = random.choice(RESOURCES[:3] * 3 + RESOURCES)
        sides = random.sample(["requests", "limits"], random.randint(1, 2))
        owner["resources"] = {side: {name: random.choice(AMOUNTS[:12] * 2 + AMOUNTS)} for side in sides}
        return resource, {"resources"}
    if kind == "text":
        text, value = random.choice(TEXTS), random.choice(VALUES)
        owner, field, odd = random.choice(
            [
                (spec, "image", text),
                (spec, "command", [text]),
                (spec, "envFrom", [{"prefix": text, "secretRef": {"name": value}}]),
                (pool, "env", [{"name": text, "value": text}]),
                (pool, "env", [{"name": "A", "valueFrom": {"fieldRef": value}}]),
                (pool, "args", [text]),
                (spec["console"], "publicURL", f"https://ops.example.com/{text}"),
            ]
        )
        owner[field] = odd
        return resource, {field}
    owner = random.choice([owner, spec]) if owner is pool else owner
    owner["podTemplate"] = template(container)
    node, key, path = random.choice(list(places(owner["podTemplate"])))
    if isinstance(key, str) and random.random() < 0.2:
        node[key + "z"] = node.pop(key)
    else:
        node[key] = deepcopy(random.choice(VALUES))
    # A volume that is lost shows at its mount, and a container that is renamed lacks an image.
    return resource, {step for step in path[1:] or path if isinstance(step, str)} | {"volumeMounts"}
