# shellcheck shell=bash
# Installs the node's programs and makes the base images, each only if it is missing.

DEBIAN_PACKAGES=(
  buildah catatonit conntrack containerd containernetworking-plugins iproute2 iptables mmdebstrap openssl procps runc
)
CONDA_PACKAGES=(kubernetes-server=1.34.3 etcd=3.4.16 coredns=1.8.4)

install_conda_packages() {
  [[ $(cat "$TOOLS/installed" 2>/dev/null) != "${CONDA_PACKAGES[*]}" ]] || return 0
  say "installing from conda-forge into $TOOLS: ${CONDA_PACKAGES[*]}"
  rm -rf "$TOOLS"
  conda_create --prefix "$TOOLS" "${CONDA_PACKAGES[@]}" ||
    die "conda-forge can't be reached, or lacks one of these for $(uname -sm). The kind provider needs none of them."
  echo "${CONDA_PACKAGES[*]}" >"$TOOLS/installed"
}

provider_setup() {
  install_debian_packages "${DEBIAN_PACKAGES[@]}"
  install_conda_packages
  ensure_image "$PAUSE_IMAGE" pause_image
  ensure_image "$DEBIAN_IMAGE" debian_image
  ensure_image "$PYTHON_IMAGE" conda_image python3 python=3.12 pip
  ensure_image "$REDIS_IMAGE" conda_image redis-server redis-server=8.8
}
