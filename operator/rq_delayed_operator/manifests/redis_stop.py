"""Makes the managed Redis the last to leave, so that draining workers can record their jobs.

A disruption budget would need the operator to open it, and would pin the node for autoscalers. A preStop hook
needs nobody, and holds for an eviction, a restart and every kind of deletion.
"""

from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.resource import DelayedQueue, Spec

MARGIN_SECONDS = 30
"""Beyond the workers' grace period: they may be told later than Redis, which then has its file to write."""

# Reads the workers' leases.
_WHO_IS_THERE = """#!lua flags=no-writes
local dq, answer = ARGV[1] .. ':dq:v1:', 'nobody'
for _, id in ipairs(redis.call('ZRANGEBYSCORE', dq .. 'leases', redis.call('TIME')[1], '+inf')) do
  if redis.call('HGET', dq .. 'lease:' .. id, 'draining') then return 'draining' end
  answer = 'workers'
end
return answer
"""

# While there are workers, some may be about to drain: `kubectl drain` repeats a refused eviction after 5 s.
_UNTIL_NONE_DRAINS = """
export REDISCLI_AUTH="$REDIS_PASSWORD"
quiet=0
while [ $quiet -lt 7 ]; do
  case `timeout 5 redis-cli eval "$1" 0 "$2"` in
    nobody) exit 0 ;;
    draining) quiet=0 ;;
    *) quiet=$((quiet + 1)) ;;
  esac
  sleep 1
done
"""


def grace_seconds(spec: Spec) -> int:
    """No longer than it must be: Kubernetes paces the deletion of a namespace by its pods' grace periods."""
    return max(pool.termination_grace_period_seconds for pool in spec.workers) + MARGIN_SECONDS


def after_workers(resource: DelayedQueue) -> Object:
    """The part of Redis's pod template that makes it wait."""
    grace = grace_seconds(resource.spec)
    command = ["sh", "-c", _UNTIL_NONE_DRAINS, "sh", _WHO_IS_THERE, resource.spec.redis.key_prefix]
    container = {"name": "redis", "lifecycle": {"preStop": {"exec": {"command": command}}}}
    return {"spec": {"terminationGracePeriodSeconds": grace, "containers": [container]}}
