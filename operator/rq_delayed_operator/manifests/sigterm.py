"""Makes sure that a pod which is deleted while it starts still stops.

The kubelet sends SIGTERM once, and the kernel drops a signal for PID 1 that has no handler for it. Neither
Python, until it has run our first lines, nor a wrapper's shell has one. So a preStop hook holds it back.

Sharing the pod's process namespace would do too. But a sidecar, which a webhook can add unseen by us, could
then read our environment through /proc. So that is left for a pod whose own hook has taken our place.
"""

from pathlib import PurePosixPath

from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.names import Object

# Its arguments are the user's own hook, if any. SIGTERM's bit in the masks of blocked and caught signals is
# 0x4000. The chart has the same loop for the operator's pod.
_UNTIL_SIGTERM_IS_HEARD = """"$@"; theirs=$?
while :; do
  while read -r name mask; do
    case $name$mask in SigBlk:*[4-7c-f]??? | SigCgt:*[4-7c-f]???) exit $theirs ;; esac
  done </proc/1/status || exit 1
  sleep 0.1 || exit 1
done
"""
_SHELLS = ("sh", "ash", "bash", "dash")


def never_lost(template: Object, container: str) -> Object:
    """Completes a pod template into which the user's have been merged. What they set still holds."""
    try:
        spec = template["spec"]
        [ours] = (each for each in spec["containers"] if each["name"] == container)
        command = _hook_after((ours.get("lifecycle") or {}).get("preStop"))
        sidecars = [each for each in spec.get("initContainers", []) if each.get("restartPolicy") == "Always"]
    except (AttributeError, LookupError, TypeError, ValueError):
        return template  # It is malformed, and the API server says how.
    if spec.get("hostPID") or spec.get("shareProcessNamespace"):
        return template
    if not command:
        is_alone = len(spec["containers"]) == 1 and not sidecars
        return template | {"spec": {"shareProcessNamespace": True} | spec} if is_alone else template
    hook = {"preStop": {"exec": {"command": command}}}
    hooked: Object = merge(template, {"spec": {"containers": [{"name": container, "lifecycle": hook}]}})
    return hooked


def _hook_after(own: Object | None) -> list[str] | None:
    """A container has one hook. Ours takes in only one that shows that the image has a shell to run it."""
    if not own:
        return ["sh", "-c", _UNTIL_SIGTERM_IS_HEARD]
    theirs = own.get("exec", {}).get("command")
    if theirs and PurePosixPath(theirs[0]).name in _SHELLS:
        return [theirs[0], "-c", _UNTIL_SIGTERM_IS_HEARD, "sh", *theirs]
    return None
