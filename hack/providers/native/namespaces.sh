# shellcheck shell=bash
# The cluster lives in its own network, mount, PID, UTS and cgroup namespaces. It has no route out,
# cannot see other processes, and ends as a whole when its PID 1 does.

is_up() { # the cgroup tells our process from a later one with the same id
  [[ -f $STATE/node.pid ]] && grep -qs "/$CLUSTER_NAME\$" "/proc/$(<"$STATE/node.pid")/cgroup"
}

provider_run() {
  KUBECONFIG=$STATE/admin.kubeconfig KUBECACHEDIR=$STATE/kube-cache nsenter --net="/run/netns/$CLUSTER_NAME" "$@"
}

new_state() {
  remove_cluster # what a reboot or a kill left of the last one
  mkdir -m 700 "$STATE"
  mkdir "$STATE/log"
}

start_in_namespaces() { # SCRIPT, which uses inside.sh
  mountpoint -q /run/netns || touch "$STATE/made-run-netns"
  ip netns add "$CLUSTER_NAME"
  touch "$STATE/made-netns"
  setsid -f "$1" </dev/null >"$STATE/log/node.log" 2>&1
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

remove_cluster() {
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
