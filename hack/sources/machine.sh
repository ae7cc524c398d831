# shellcheck shell=bash
# For hack/tools: programs that the machine has already, or that apt has.

runs() { "$1" --version >/dev/null 2>&1; }

link_tool() { # FILE NAME. A link that is right stays, since a parallel step of make may be using it.
  [[ $ROOT/.tools/bin/$2 -ef $1 ]] || ln -sf "$1" "$ROOT/.tools/bin/$2"
}

from_machine() { # PROGRAM
  case $1 in
  # Debian and Ubuntu ship Python without ensurepip, which venv needs.
  *python*) "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ;;
  redis-server) [[ $(redis-server --version 2>/dev/null) =~ v=([0-9]+) ]] && ((BASH_REMATCH[1] >= 7)) ;;
  postgres) have postgres || find_postgres ;;
  *) have "$1" ;;
  esac
}

find_postgres() { # Debian and Ubuntu keep it off PATH
  local binary
  for binary in /usr/lib/postgresql/*/bin/postgres; do
    runs "$binary" && link_tool "$binary" postgres && return
  done
  return 1
}

find_chromium() {
  runs chromium && return
  local browser wrapper=$ROOT/.tools/bin/chromium
  for browser in google-chrome google-chrome-stable chromium-browser \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" /Applications/Chromium.app/Contents/MacOS/Chromium; do
    runs "$browser" || continue
    # Not a link: snaps and Mac apps find their files by the name that they were started with.
    rm -f "$wrapper"
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$(command -v "$browser")" >"$wrapper"
    chmod +x "$wrapper"
    return
  done
  rm -f "$wrapper" # one for a browser that is gone
  runs chromium
}

install_debians_chromium() { # Ubuntu's package of that name only installs a snap
  is_root_on_debian && have apt-get && install_debian_packages chromium && runs chromium
}

has_prometheus() { runs prometheus && runs promtool; }

# Unpacked and not installed, because the package would start a server. conda-forge's has no promtool.
unpack_prometheus() {
  have apt-get || return 1
  local folder=$ROOT/.tools/prometheus package
  say "unpacking apt's prometheus into $folder"
  rm -rf "$folder" "$ROOT"/.tools/bin/{prometheus,promtool}
  mkdir "$folder"
  if ((EUID == 0)); then apt-get update -qq; fi
  for package in prometheus promtool; do # newer releases of Debian and Ubuntu have split the second off
    [[ -x $folder/usr/bin/$package ]] ||
      (cd "$folder" && apt-get -qq -o APT::Sandbox::User=root download "$package" &&
        dpkg --extract "$package"_*.deb . && rm "$package"_*.deb) || return 1
  done
  ln -s "$folder"/usr/bin/{prometheus,promtool} "$ROOT/.tools/bin" && has_prometheus
}
