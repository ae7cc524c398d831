# shellcheck shell=bash
# The kind-offline provider: kind, for a machine that can pull no image.
#
# A Docker engine of its own runs in the native provider's namespaces, and all images are made as that provider's are.
# So its files come after kind's, and replace is_up, provider_run, provider_build_image and REDIS_IMAGE.

source "$ROOT/hack/providers/kind.sh"
source "$ROOT/hack/providers/native/settings.sh"
source "$ROOT/hack/providers/native/namespaces.sh"
source "$ROOT/hack/providers/native/config.sh"
source "$ROOT/hack/providers/native/images.sh"
source "$ROOT/hack/providers/native/setup.sh"
source "$ROOT/hack/providers/kind-offline/settings.sh"
source "$ROOT/hack/providers/kind-offline/setup.sh"

# The last layer is small, and holds the nodes' names, so each cluster gets a new one.
load_node_image() {
  rm -rf "$LAYER"
  mkdir -p "$LAYER/kind/manifests"
  cp -r "$OFFLINE/node/." "$LAYER"
  cp "$NATIVE/sysctls.sh" "$LAYER/kind"
  volume_manifests /var/volumes "$LAYER" >"$LAYER/kind/manifests/default-storage.yaml"
  image_from_layer "$NODE_IMAGE" "$NODE_PROGRAMS" --cmd boot --env container=docker
  save_image "$NODE_IMAGE" /dev/stdout | docker load --quiet >/dev/null
  builder rmi "$NODE_IMAGE" >/dev/null
}

node_config() {
  cat <<YAML
networking: {disableDefaultCNI: true} # each node sets up its own as it boots
kubeadmConfigPatches:
- '{kind: ClusterConfiguration, etcd: {local: {imageTag: $ETCD_VERSION}}}' # kubeadm picks its flags by this
- '{kind: InitConfiguration, patches: {directory: /kind/patches}}'
- '{kind: KubeletConfiguration, cgroupDriver: cgroupfs, cgroupRoot: /}'
YAML
}

provider_up() {
  builder inspect --type image "$NODE_PROGRAMS" >/dev/null 2>&1 ||
    die "the kind-offline provider is not installed: run 'hack/cluster setup'"
  new_state
  start_in_namespaces "$OFFLINE/engine"
  wait_for 60 Docker docker info
  docker network create --subnet 172.18.0.0/24 kind >/dev/null # kind's own would need IPv6
  load_node_image
  create_cluster "$(node_config)" --image "$NODE_IMAGE" --retain # if it fails, for the logs
  provider_load "$REDIS_IMAGE" "$@"
}

provider_load() {
  local image archive=$STATE/image.tar
  for image in "$@"; do
    save_image "$image" "$archive"
    kind load image-archive --name "$CLUSTER_NAME" "$archive"
    rm "$archive"
  done
}

provider_down() {
  cp -r "$STATE"/docker/volumes/*/_data/log/{"$CLUSTER_NAME"-*,pods/kube-system_*} "$STATE/log" 2>/dev/null || true
  remove_cluster
}
