# shellcheck shell=bash
# The kind provider. It never touches ~/.kube/config.

REDIS_IMAGE=redis:8.2 # the node pulls it
KIND_KUBECONFIG=$CLUSTER_HOME/$CLUSTER_NAME.kubeconfig

is_up() { kind get clusters 2>/dev/null | grep -Fx "$CLUSTER_NAME" >/dev/null; }

provider_setup() { :; }
provider_build_image() { docker build --quiet --tag "$1" ${3:+--build-arg "BASE_IMAGE=$3"} "$2"; }
provider_load() { kind load docker-image --name "$CLUSTER_NAME" "$@"; }
provider_run() { KUBECONFIG=$KIND_KUBECONFIG "$@"; }
provider_down() { kind delete cluster --name "$CLUSTER_NAME" --kubeconfig "$KIND_KUBECONFIG"; }

provider_restart_api() { # the kubelet starts its static pod again
  local ctr=(docker exec "$CLUSTER_NAME-control-plane" ctr --namespace k8s.io) all running
  all=$("${ctr[@]}" containers list --quiet 'labels."io.kubernetes.container.name"==kube-apiserver')
  running=$("${ctr[@]}" tasks list --quiet | grep -Fx "$all") || die "no API server is running"
  "${ctr[@]}" tasks kill --signal SIGKILL "$running"
}

create_cluster() { # MORE_CONFIG [OPTION…]
  provider_run kind create cluster --name "$CLUSTER_NAME" --kubeconfig "$KIND_KUBECONFIG" --wait 3m "${@:2}" --config - <<YAML
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# A test assigns users to pods with a policy, as OpenShift does.
featureGates: {MutatingAdmissionPolicy: true}
runtimeConfig: {admissionregistration.k8s.io/v1beta1: "true"}
nodes: [{role: control-plane}, {role: worker}]
$1
YAML
  # With a second node, kind keeps pods off the first.
  provider_run kubectl taint node "$CLUSTER_NAME-control-plane" node-role.kubernetes.io/control-plane:NoSchedule-
  provider_run kubectl wait nodes --all --for condition=Ready --timeout 3m
}

provider_up() {
  create_cluster ""
  if (($#)); then provider_load "$@"; fi
}
