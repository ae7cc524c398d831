# shellcheck shell=bash
# Images without a registry: made by buildah from packages, and handed over as archives.

# A mount namespace per call, so that buildah leaves no overlay mount behind.
builder() { unshare --mount buildah --root "$BUILD/root" --runroot "$BUILD/run" --storage-driver overlay "$@"; }

ensure_image() { # TAG MAKER [ARG…]
  mkdir -p "$BUILD"
  if builder inspect --type image "$1" >/dev/null 2>&1; then return; fi
  say "making the image $1 in $BUILD"
  "$2" "$1" "${@:3}"
}

image_from() { # TAG PARENT SOURCE DESTINATION [buildah config options…]
  local tag=$1 container
  container=$(builder from --pull-never "$2")
  builder add -q "$container" "$3" "$4"
  shift 4
  builder config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@" "$container"
  builder commit -q --rm "$container" "$tag" >/dev/null
}

pause_image() { # TAG
  image_from "$1" scratch "$(readlink -f "$(command -v catatonit)")" /pause \
    --entrypoint '["/pause","-P"]' --user 65535:65535
}

debian_image() { # TAG [PACKAGE…]
  unshare --mount mmdebstrap --quiet --variant=minbase --include="netbase tzdata ${*:2}" \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' bookworm "$BUILD/debian.tar"
  image_from "$1" scratch "$BUILD/debian.tar" / --cmd bash
  rm "$BUILD/debian.tar"
}

conda_image() { # TAG COMMAND PACKAGE…: Debian, with the packages in /usr/local
  local prefix=$BUILD/prefix
  rm -rf "$prefix"
  conda_create --prefix "$prefix" --relocate-prefix /usr/local --always-copy "${@:3}"
  rm -rf "$prefix"/{conda-meta,include,share/{man,doc}}
  chmod -R a+rX "$prefix" # micromamba's cache may have been filled under a strict umask
  image_from "$1" "$DEBIAN_IMAGE" "$prefix" /usr/local --env LANG=C.UTF-8 --cmd "$2"
  rm -rf "$prefix"
}

provider_build_image() {
  # RUN steps use this machine's network, and its CA bundle mounted over the one the base image's
  # Python trusts. No layer keeps the mount.
  builder build --pull-never --layers --force-rm --isolation chroot \
    --volume "${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}:/usr/local/ssl/cacert.pem:ro" \
    --build-arg "BASE_IMAGE=${3:-$PYTHON_IMAGE}" --tag "$1" "$2"
  # Only to save disk. It fails on a layer that another build is using, or that a killed one was.
  builder rmi --prune 2>/dev/null || true
}

save_image() { builder push -q "$1" "docker-archive:$2:$1"; } # TAG ARCHIVE
