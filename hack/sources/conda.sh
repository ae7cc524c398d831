# shellcheck shell=bash
# For hack/tools: programs from conda-forge.

package_of() { # PROGRAM. Prints nothing for one that doesn't come from conda-forge.
  case $1 in
  actionlint) echo actionlint=1.7.12 ;;
  helm) echo kubernetes-helm=4.2.0 ;;
  kubectl) echo kubernetes-client=1.34.3 ;;
  node | npm) echo nodejs=24 ;;
  postgres) echo postgresql=18.6 ;;
  python3) echo python=3.12 ;;
  python3.*) echo "python=${1#python}" ;;
  redis-server) echo redis-server=8.8 ;;
  redis-server@*) echo "redis-server=${1#*@}" ;;
  valkey-server) echo valkey-server=9.1 ;;
  selene) echo selene=0.29.0 ;;
  stylua) echo stylua=2.5.2 ;;
  shellcheck) echo shellcheck=0.11.0 ;;
  esac
}

install_package() { # PACKAGE PREFIX
  say "installing $1 from conda-forge into $2"
  # The mark outlives an install that is cut short, which may have left the program without its libraries.
  mkdir -p "${2%/*}" && touch "$2.partial" && rm -rf "$2" && conda_create --prefix "$2" "$1" && rm "$2.partial"
}

from_conda() { # PROGRAM
  local package prefix binary
  package=$(package_of "$1")
  [[ -n $package ]] && have micromamba || return 1
  # A folder per package and version: no two can clash, and a new pin is a new install.
  prefix=$ROOT/.tools/${package/=/-}
  # Root runs PostgreSQL as nobody, who may be shut out of the checkout. It can't be moved once installed.
  if [[ $1 == postgres ]] && ((EUID == 0)); then prefix=/opt/rq-delayed/${package/=/-}; fi
  binary=$prefix/bin/${1%@*}
  if [[ ! -x $binary || -e $prefix.partial ]] && ! install_package "$package" "$prefix"; then
    # Not every version is built for every platform. Another will do, unless the program's name has the version.
    [[ $1 != *@* && $1 != python3.* ]] && install_package "${package%=*}" "$prefix" || return 1
  fi
  link_tool "$binary" "$1"
}
