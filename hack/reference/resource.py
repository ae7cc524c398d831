"""The resource's fields and status, from the schema that the operator's models give the CRD."""

from collections.abc import Iterator
from typing import Any

from reference.markdown import code, described, link, prose, table
from rq_delayed_operator.spec import crd

SOURCE = "the operator's models, in spec/"
Schema = dict[str, Any]

INTRODUCTION = """\
# The DelayedQueue resource

This page lists every field of a `DelayedQueue`, as `kubectl explain dq.spec` does. The operator turns the
resource into a timer, a Deployment for each pool of workers, and a Redis unless you name your own. Only
`image` is required. [Configure worker pods](../how-to/configure-pools.md) shows the usual settings.

```yaml
apiVersion: rq-delayed.io/v1alpha1
kind: DelayedQueue
metadata:
  name: shop
spec:
  image: example.com/shop:1.4
```

The name has at most 40 lower-case letters, digits and `-`, and starts with a letter."""

STATUS = """\
The operator writes the status. `kubectl get dq` shows its counts of jobs and pods, and under `OLDEST` how
long the first job in a queue has waited. `-o wide` adds the message of the condition `Ready`.
[Conditions and Events](conditions.md) lists the conditions."""

CHILDREN = """\
## What the operator makes

| Name | Kinds |
| --- | --- |
| `<name>-timer` | A Deployment, a Service and a PodDisruptionBudget. |
| `<name>-worker-<pool>-<hash>` | Under the strategy `Handover`, a Deployment for each version of the pool. |
| `<name>-worker-<pool>` | A Deployment under other strategies, and a PodDisruptionBudget if you set one. |
| `<name>-dq-redis` | A StatefulSet, a Service and a Secret, unless you name your own Redis. |
| `<name>-console` | A Deployment, a Service and a Secret, if you ask for the console. |

These objects and their pods have the labels `rq-delayed.io/name` and `app.kubernetes.io/component`, which
is `timer`, `worker`, `redis` or `console`. Worker pods also have `rq-delayed.io/pool` and
`rq-delayed.io/version`. Workers and timers listen on port 9470, and have 5 minutes to start.

The pods meet the `restricted` Pod Security level, and run as user 10001 unless the chart's `securityProfile`
leaves that to the cluster. A worker with `readOnlyRootFilesystem` gets an `emptyDir` at `/tmp`, unless you
mount something there. Timers prefer different nodes, and are evicted one at a time.

If you delete one of these objects, or edit a field that the operator has set, it puts that back. So
`kubectl rollout undo` doesn't last: apply the earlier resource instead. The operator never overwrites an
object that belongs to something else. If the managed Redis's Secret is deleted, the operator makes one
with a new password when a pod next misses it, and restarts Redis, the timers and the workers. You must
then restart your producers."""

# Objects that stand in several places are listed once. They are known by their fields.
SHARED = {
    ("requests", "limits"): "Resources",
    ("metadata", "spec"): "Pod template",
    ("name", "key"): "Secret key",
    ("name", "value", "valueFrom"): "Variable",
}
LIMITS = {"maxItems": "up to {:,} items", "maxLength": "up to {:,} characters"}


def blocks() -> Iterator[str]:
    [version] = crd.definition()["spec"]["versions"]
    parts = version["schema"]["openAPIV3Schema"]["properties"]
    shared: dict[str, Schema] = {}
    yield INTRODUCTION
    yield from sections("spec", parts["spec"], shared)
    yield "## Objects that several fields use"
    for title, schema in shared.items():
        yield from (f"### {title}", _table(title, schema, dict(_flattened(schema))))
    yield from sections("status", parts["status"], shared)
    yield CHILDREN


def sections(path: str, schema: Schema, shared: dict[str, Schema]) -> Iterator[str]:
    yield f"{'###' if '.' in path else '##'} `{path}`"
    if path == "status":
        yield STATUS
    yield _table(path, schema, schema["properties"])
    for name, field in schema["properties"].items():
        inner = field.get("items", field)
        if title := _shared_title(inner):
            shared.setdefault(title, inner)
        elif "properties" in inner:
            yield from sections(_path_of(path, name, field), inner, shared)


def _flattened(schema: Schema, prefix: str = "") -> Iterator[tuple[str, Schema]]:
    for name, field in schema.get("properties", {}).items():
        yield prefix + name, {key: value for key, value in field.items() if key != "properties"}
        yield from _flattened(field, f"{prefix}{name}.")


def _table(path: str, schema: Schema, fields: dict[str, Schema]) -> str:
    def default(name: str, field: Schema) -> str:
        if path.startswith("status"):
            return ""
        if name in schema.get("required", ()):
            return "Required"
        inner = field.get("items", field)
        has_own_table = "properties" in inner and not _shared_title(inner)
        return code(field["default"]) if "default" in field and not has_own_table else ""

    rows = (
        [
            code(name),
            _type(_path_of(path, name, field), field),
            default(name, field),
            prose(described(f"{path}.{name}", field.get("description"))),
        ]
        for name, field in fields.items()
    )
    return table(["Field", "Type", "Default", "Description"], rows)


def _type(path: str, field: Schema) -> str:
    if "enum" in field:
        return ", ".join(map(code, field["enum"]))
    if "properties" in field:
        title = _shared_title(field)
        return link(title or "object", title or path)
    if "items" in field:
        words = [f"list of {_type(path, field['items'])}".partition(", ")[0]]
    else:
        words = ["integer or string" if field.get("x-kubernetes-int-or-string") else field.get("type", "any")]
    if "maximum" in field:
        words.append(f"{field['minimum']:,} to {field['maximum']:,}")
    return ", ".join(words + [text.format(field[key]) for key, text in LIMITS.items() if key in field])


def _path_of(parent: str, name: str, field: Schema) -> str:
    return f"{parent}.{name}{'[]' if 'items' in field else ''}"


def _shared_title(schema: Schema) -> str | None:
    return SHARED.get(tuple(schema.get("properties", ())))
