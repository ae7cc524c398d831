# shellcheck shell=bash disable=SC2034
# Paths, addresses and helpers that both sides of the node's namespaces use.

NATIVE=$ROOT/hack/providers/native
TOOLS=$CLUSTER_HOME/programs # kept: from conda-forge
BUILD=$CLUSTER_HOME/build    # kept: buildah's storage
STATE=$CLUSTER_HOME/state    # removed by `down`
PATH=$PATH:/usr/sbin:/sbin

# Node 0 also runs the control plane. Node N has the address 10.244.N.1, and its pods the rest of that /24.
NODES=("$CLUSTER_NAME" "$CLUSTER_NAME-worker")
NODE_IP=10.244.0.1 POD_CIDR=10.244.0.0/16
API_SERVICE_IP=10.96.0.1 SERVICE_CIDR=10.96.0.0/24 API_PORT=6443
PAUSE_IMAGE=localhost/pause:1 DEBIAN_IMAGE=localhost/debian-base:12
PYTHON_IMAGE=localhost/python-base:3.12 REDIS_IMAGE=localhost/redis:local

wait_for() { # SECONDS WHAT COMMAND…
  local deadline=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "timed out waiting for $what (logs: $STATE/log, and $CLUSTER_HOME/last-logs once it is down)"
    sleep 0.3
  done
}
