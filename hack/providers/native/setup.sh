# shellcheck shell=bash
# Installs the node's programs and makes the base images, each only if it is missing.

DEBIAN_PACKAGES=(
  buildah catatonit conntrack containerd containernetworking-plugins iproute2 iptables mmdebstrap openssl procps runc
)
KUBERNETES_VERSION=1.34.3 ETCD_VERSION=3.4.16
CONDA_PACKAGES=("kubernetes-server=$KUBERNETES_VERSION" "etcd=$ETCD_VERSION" coredns=1.8.4)

install_conda_packages() { # PREFIX PACKAGE…
  [[ $(cat "$1/installed" 2>/dev/null) != "${*:2}" ]] || return 0
  say "installing from conda-forge into $1: ${*:2}"
  rm -rf "$1"
  conda_create --prefix "$1" "${@:2}" ||
    die "conda-forge can't be reached, or lacks one of these for $(uname -sm). The kind provider needs none of them."
  echo "${*:2}" >"$1/installed"
}

install_programs_and_base_images() {
  install_debian_packages "${DEBIAN_PACKAGES[@]}"
  install_conda_packages "$TOOLS" "${CONDA_PACKAGES[@]}"
  ensure_image "$PAUSE_IMAGE" pause_image
  ensure_image "$DEBIAN_IMAGE" debian_image
  ensure_image "$PYTHON_IMAGE" conda_image python3 python=3.12 pip
  ensure_image "$REDIS_IMAGE" conda_image redis-server redis-server=8.8
}
