# shellcheck shell=bash
# The native provider: two real Kubernetes nodes from Debian's and conda-forge's packages, with no Docker.

source "$ROOT/hack/providers/native/settings.sh"
source "$ROOT/hack/providers/native/namespaces.sh"
source "$ROOT/hack/providers/native/config.sh"
source "$ROOT/hack/providers/native/images.sh"
source "$ROOT/hack/providers/native/setup.sh"

provider_setup() { install_programs_and_base_images; }
provider_down() { remove_cluster; }

provider_restart_api() {
  [[ -p $STATE/restart-api ]] || die "the native provider didn't start this cluster: set CLUSTER_PROVIDER"
  echo >"$STATE/restart-api"
}

import_image() { # NODE ARCHIVE
  ctr --address "$STATE/node-$1/containerd.sock" --namespace k8s.io images import "$2" >/dev/null
}

provider_load() {
  local image second archive=$STATE/image.tar
  for image in "$@"; do
    save_image "$image" "$archive"
    import_image 1 "$archive" &
    second=$!
    import_image 0 "$archive"
    wait "$second"
    rm "$archive"
  done
}

nodes_take_pods() {
  [[ $(provider_run kubectl get nodes \
    -o 'jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}{end}') == TrueTrue ]] &&
    provider_run kubectl get serviceaccount/default configmap/kube-root-ca.crt
}

provider_up() {
  [[ -f $TOOLS/installed ]] || die "the native provider is not installed: run 'hack/cluster setup'"
  new_state
  write_credentials
  write_node_config 0
  write_node_config 1
  write_dns_config
  start_in_namespaces "$NATIVE/node"
  wait_for 30 containerd test -S "$STATE/node-0/containerd.sock" -a -S "$STATE/node-1/containerd.sock"
  provider_load "$PAUSE_IMAGE" "$REDIS_IMAGE" "$@" # while the control plane starts
  wait_for 180 "the nodes" nodes_take_pods
  volume_manifests "$STATE/volumes" | provider_run kubectl create -f - >/dev/null
}
