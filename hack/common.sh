# shellcheck shell=bash
# Sourced by every script in this folder.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$ROOT/.tools/bin:$PATH

say() { echo "[${SECONDS}s] $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
conda_create() { micromamba create --quiet --yes --override-channels --channel conda-forge "$@"; }
