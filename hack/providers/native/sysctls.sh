# shellcheck shell=bash
# kubelet and dockerd would write these machine-wide settings. Show them private files holding what they want.
shield_sysctls() { # in a mount namespace with a /run of its own
  local setting file
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=/run/sysctl-${setting//[\/=]/_}
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}
