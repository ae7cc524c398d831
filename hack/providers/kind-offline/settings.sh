# shellcheck shell=bash disable=SC2034
# What this provider adds to the native provider's settings, or changes in them.

OFFLINE=$ROOT/hack/providers/kind-offline
# Not in .tools/bin, where they could make kind the automatic choice.
KIND=$CLUSTER_HOME/kind DOCKER=$CLUSTER_HOME/docker
PATH=$KIND/bin:$DOCKER/usr/bin:$DOCKER/usr/sbin:$PATH
export DOCKER_HOST=unix://$STATE/docker.sock

KIND_KUBECONFIG=$STATE/admin.kubeconfig
NODES=("$CLUSTER_NAME-control-plane" "$CLUSTER_NAME-worker")
