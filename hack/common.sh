# shellcheck shell=bash
# Sourced by every script in this folder.
set -euo pipefail
# What these scripts make is read by other users: by pods, and by PostgreSQL as nobody.
umask 022

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$ROOT/.tools/bin:$PATH

say() { echo "[${SECONDS}s] $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
is_root_on_debian() { ((EUID == 0)) && grep -qsx ID=debian /etc/os-release; }
conda_create() { micromamba create --quiet --yes --override-channels --channel conda-forge "$@"; }

install_debian_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing on this machine, with apt-get: ${missing[*]}"
  apt-get update -qq
  # --no-remove: Debian's containerd must never displace Docker's.
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120 install -qq -y \
    --no-install-recommends --no-upgrade --no-remove "${missing[@]}" >/dev/null
}
