# shellcheck shell=bash
# The native provider: two real Kubernetes nodes from Debian's and conda-forge's packages, with no Docker.
#
# The cluster lives in its own network, mount, PID, UTS and cgroup namespaces. It has no route out,
# cannot see other processes, and ends as a whole when its PID 1 does.

source "$ROOT/hack/providers/native/settings.sh"
source "$ROOT/hack/providers/native/config.sh"
source "$ROOT/hack/providers/native/images.sh"
source "$ROOT/hack/providers/native/setup.sh"

is_up() { # the cgroup tells our process from a later one with the same id
  [[ -f $STATE/node.pid ]] && grep -qs "/$CLUSTER_NAME\$" "/proc/$(<"$STATE/node.pid")/cgroup"
}

provider_run() {
  KUBECONFIG=$STATE/admin.kubeconfig KUBECACHEDIR=$STATE/kube-cache nsenter --net="/run/netns/$CLUSTER_NAME" "$@"
}

provider_restart_api() { echo >"$STATE/restart-api"; }

nodes_take_pods() {
  [[ $(provider_run kubectl get nodes \
    -o 'jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}{end}') == TrueTrue ]] &&
    provider_run kubectl get serviceaccount/default configmap/kube-root-ca.crt
}

provider_up() {
  [[ -f $TOOLS/installed ]] || die "the native provider is not installed: run 'hack/cluster setup'"
  provider_down # what a reboot or a kill left of the last one
  mkdir -m 700 "$STATE"
  mkdir "$STATE/log"
  write_credentials
  write_node_config 0
  write_node_config 1
  write_dns_config
  mountpoint -q /run/netns || touch "$STATE/made-run-netns"
  ip netns add "$CLUSTER_NAME"
  touch "$STATE/made-netns"
  setsid -f "$NATIVE/node" </dev/null >"$STATE/log/node.log" 2>&1
  wait_for 30 containerd test -S "$STATE/node-0/containerd.sock" -a -S "$STATE/node-1/containerd.sock"
  provider_load "$PAUSE_IMAGE" "$REDIS_IMAGE" "$@" # while the control plane starts
  wait_for 180 "the nodes" nodes_take_pods
  volume_manifests | provider_run kubectl create -f - >/dev/null
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

provider_down() {
  [[ -d $STATE ]] || return 0
  # Ending the PID namespace ends every process in it, and with them their mounts and networks.
  if is_up; then kill -KILL "$(<"$STATE/node.pid")"; fi
  if [[ -f $STATE/cgroups ]]; then
    while read -r dir; do wait_for 30 "$dir to empty" remove_cgroup "$dir"; done <"$STATE/cgroups"
  fi
  if [[ -f $STATE/made-netns && -e /run/netns/$CLUSTER_NAME ]]; then ip netns delete "$CLUSTER_NAME"; fi
  if [[ -f $STATE/made-run-netns && -z $(ip netns list) ]] && mountpoint -q /run/netns; then umount /run/netns; fi
  rm -rf "$CLUSTER_HOME/last-logs"
  mv "$STATE/log" "$CLUSTER_HOME/last-logs"
  rm -rf --one-file-system "$STATE"
}
