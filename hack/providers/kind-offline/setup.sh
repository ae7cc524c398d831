# shellcheck shell=bash
# Gets kind and Docker, and makes the large layers of the node image, each only if it is missing.

KIND_PACKAGE=kubernetes-kind=0.31.0
LAYER=$BUILD/layer
NODE_BASE=localhost/kind-offline/node-base:12
NODE_PROGRAMS=localhost/kind-offline/node-programs:$KUBERNETES_VERSION
NODE_IMAGE=localhost/kind-offline/node:$KUBERNETES_VERSION
CONTROL_PLANE_BASE=localhost/kind-offline/control-plane-base:12
CONTROL_PLANE_IMAGE=localhost/kind-offline/control-plane:$KUBERNETES_VERSION

# Unpacked and not installed, because the package would start a daemon for the whole machine.
unpack_docker() {
  [[ ! -d $DOCKER ]] || return 0
  say "unpacking apt's docker.io into $DOCKER"
  rm -rf "$DOCKER.partial"
  mkdir "$DOCKER.partial"
  apt-get update -qq
  (cd "$DOCKER.partial" && apt-get -qq -o APT::Sandbox::User=root download docker.io && dpkg --extract ./*.deb . && rm ./*.deb)
  mv "$DOCKER.partial" "$DOCKER"
}

new_layer() { # PROGRAM…: starts the folder $LAYER afresh, holding these
  rm -rf "$LAYER"
  install -D --target-directory "$LAYER/usr/local/bin" "$@"
}

# One image for all that kubeadm runs. Only CoreDNS's pod names no command.
control_plane_image() { # TAG
  new_layer "$TOOLS"/bin/{coredns,etcd,kube-{apiserver,controller-manager,proxy,scheduler}}
  cp -r "$OFFLINE/control-plane/." "$LAYER"
  image_from_layer "$1" "$CONTROL_PLANE_BASE" --entrypoint '["sh","-c","exec coredns -conf /etc/Corefile"]' --cmd ''
}

node_programs_image() { # TAG
  new_layer "$TOOLS"/bin/{kubeadm,kubelet} "$(command -v kubectl)"
  mkdir -p "$LAYER/kind/images"
  printf v%s "$KUBERNETES_VERSION" >"$LAYER/kind/version"
  save_image "$PAUSE_IMAGE" "$LAYER/kind/images/pause.tar"
  save_image "$CONTROL_PLANE_IMAGE" "$LAYER/kind/images/control-plane.tar"
  image_from_layer "$1" "$NODE_BASE"
}

image_from_layer() { # TAG PARENT [buildah config options…]
  chmod -R a+rX "$LAYER"
  image_from "$1" "$2" "$LAYER" / "${@:3}"
  rm -rf "$LAYER"
}

provider_setup() {
  install_programs_and_base_images
  install_debian_packages libdevmapper1.02.1 # for dockerd
  install_conda_packages "$KIND" "$KIND_PACKAGE"
  unpack_docker
  ensure_image "$CONTROL_PLANE_BASE" debian_image conntrack iptables
  ensure_image "$CONTROL_PLANE_IMAGE" control_plane_image
  ensure_image "$NODE_BASE" debian_image conntrack containerd containernetworking-plugins iproute2 iptables procps runc systemd
  ensure_image "$NODE_PROGRAMS" node_programs_image
}
