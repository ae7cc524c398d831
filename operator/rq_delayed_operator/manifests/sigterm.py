"""Makes sure that a pod which is deleted while it starts still stops.

The kubelet sends SIGTERM once, and the kernel drops a signal for PID 1 that has no handler for it. Neither
Python, until it has run our first lines, nor a wrapper's shell has one.
"""

from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.names import Object

# The kubelet sends SIGTERM when the hook ends. Its bit in the masks of blocked and caught signals is 0x4000.
_UNTIL_SIGTERM_IS_HEARD = """
while :; do
  while read -r name mask; do
    case $name$mask in SigBlk:*[4-7c-f]??? | SigCgt:*[4-7c-f]???) exit 0 ;; esac
  done </proc/1/status || exit 1
  sleep 0.1 || exit 1
done
"""


def never_lost(template: Object, container: str) -> Object:
    """Completes a pod template into which the user's have been merged. What they set stays."""
    try:
        spec = template["spec"]
        [ours] = (each for each in spec["containers"] if each["name"] == container)
        has_hook = "preStop" in (ours.get("lifecycle") or {})
        sidecars = [each for each in spec.get("initContainers", []) if each.get("restartPolicy") == "Always"]
    except (AttributeError, LookupError, TypeError, ValueError):
        return template  # It is malformed, and the API server says how.
    if spec.get("hostPID"):
        return template
    # In a shared namespace the pod's sandbox is PID 1, so the signal ends a process that has no handler.
    # Containers could then read each other's secrets through /proc, which is for the user to allow.
    if spec.get("shareProcessNamespace", len(spec["containers"]) == 1 and not sidecars):
        return template | {"spec": {"shareProcessNamespace": True} | spec}
    if has_hook:
        return template
    hook = {"preStop": {"exec": {"command": ["sh", "-c", _UNTIL_SIGTERM_IS_HEARD]}}}
    hooked: Object = merge(template, {"spec": {"containers": [{"name": container, "lifecycle": hook}]}})
    return hooked
