# shellcheck shell=bash
# For the script that start_in_namespaces starts. It calls `enter`, which runs it again with the argument `inside`.

source "$ROOT/hack/providers/native/sysctls.sh"

cgroup_mounts() { awk '$3 ~ /^cgroup2?$/ {print $2, $3, $4}' /proc/self/mounts; }

make_cgroup() { # FOLDER
  mkdir "$1"
  if [[ -f $1/cpuset.cpus ]]; then # a new one has no CPUs
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
}

# Runs outside the cluster's namespaces. Moves this one process into a new child of each cgroup it is
# in already, so that the cluster stays within the caller's limits, then becomes the cluster.
enter() {
  local mount type options controller path dir
  while read -r mount type options; do
    while IFS=: read -r _ controller path; do
      [[ $type == cgroup2 && -z $controller || $type == cgroup && ,$options, == *,$controller,* ]] || continue
      dir=$mount${path%/}/$CLUSTER_NAME
      make_cgroup "$dir"
      echo "$dir" >>"$STATE/cgroups"
      echo $$ >"$dir/cgroup.procs"
    done <<<"$(</proc/$$/cgroup)"
  done <<<"$(cgroup_mounts)"
  echo $$ >"$STATE/node.pid"
  exec nsenter --net="/run/netns/$CLUSTER_NAME" \
    unshare --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc catatonit -- "$0" inside
}

# Runs inside the cluster's namespaces: no mount made here is visible outside.
isolate() {
  local mounts mount type options
  [[ $PPID == 1 && $(readlink /proc/self/ns/net) == "net:[$(stat -Lc %i "/run/netns/$CLUSTER_NAME")]" ]] ||
    die "not inside the namespaces of a node"
  hostname "$CLUSTER_NAME"
  mounts=$(cgroup_mounts)
  umount -R /sys
  mount -t sysfs sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r mount type options; do
    mkdir -p "$mount"
    mount -t "$type" -o "$options" "$type" "$mount"
  done <<<"$mounts"

  mount -t tmpfs tmpfs /run
  shield_sysctls
  ip link set lo up
}

start() { setsid "$@" </dev/null >>"$STATE/log/$1${LOG_SUFFIX:-}.log" 2>&1 & }
