# shellcheck shell=bash
# Writes what the node's programs read: keys, kubeconfigs and configuration files.

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$STATE/pki/$1.key"; }

new_cert() { # NAME SUBJECT EXTENSIONS
  new_key "$1"
  openssl req -new -key "$STATE/pki/$1.key" -subj "$2" |
    openssl x509 -req -CA "$STATE/pki/ca.crt" -CAkey "$STATE/pki/ca.key" -days 30 \
      -extfile <(printf '%s\n' "$3" authorityKeyIdentifier=keyid) -out "$STATE/pki/$1.crt" 2>/dev/null
}

new_user() { # NAME SUBJECT: writes NAME.kubeconfig
  new_cert "$1" "$2" extendedKeyUsage=clientAuth
  cat >"$STATE/$1.kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: $CLUSTER_NAME
clusters: [{name: $CLUSTER_NAME, cluster: {server: "https://$NODE_IP:$API_PORT", certificate-authority: $STATE/pki/ca.crt}}]
users: [{name: $1, user: {client-certificate: $STATE/pki/$1.crt, client-key: $STATE/pki/$1.key}}]
contexts: [{name: $CLUSTER_NAME, context: {cluster: $CLUSTER_NAME, user: $1}}]
YAML
}

write_credentials() {
  mkdir "$STATE/pki"
  new_key ca
  new_key sa
  openssl req -x509 -new -key "$STATE/pki/ca.key" -subj "/CN=$CLUSTER_NAME" -days 30 \
    -addext keyUsage=critical,keyCertSign,digitalSignature -out "$STATE/pki/ca.crt"
  new_cert serving /CN=serving "subjectAltName=IP:$NODE_IP,IP:10.244.1.1,IP:$API_SERVICE_IP,DNS:kubernetes,\
DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
  new_user admin /CN=admin/O=system:masters
  new_user controller-manager /CN=system:kube-controller-manager
  new_user scheduler /CN=system:kube-scheduler
  new_user proxy /CN=system:kube-proxy
}

write_node_config() { # N
  local dir=$STATE/node-$1
  mkdir -p "$dir"/{cni,var-lib,var-log}
  new_user "kubelet-$1" "/CN=system:node:${NODES[$1]}/O=system:nodes"
  cat >"$dir/cni/10-bridge.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni$1", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.$1.0/24", "routes": [{"dst": "$SERVICE_CIDR"}, {"dst": "$POD_CIDR"}]}}]}
JSON
  cat >"$dir/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "$dir/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
restrict_oom_score_adj = true  # root in a sandbox may lack CAP_SYS_RESOURCE
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni"}
TOML
  cat >"$dir/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 10.244.$1.1
healthzPort: 0                    # both kubelets would want it
authentication: {x509: {clientCAFile: $STATE/pki/ca.crt}}
tlsCertFile: $STATE/pki/serving.crt
tlsPrivateKeyFile: $STATE/pki/serving.key
containerRuntimeEndpoint: unix://$dir/containerd.sock
cgroupDriver: cgroupfs
cgroupRoot: /node-$1               # in the cluster's cgroup namespace, not the machine's
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: $STATE/flexvolume
imageGCHighThresholdPercent: 100  # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi, nodefs.available: 100Mi, imagefs.available: 100Mi}
YAML
}

write_dns_config() {
  cat >"$STATE/Corefile" <<CONF
.:53 {
    bind $NODE_IP
    errors
    kubernetes cluster.local in-addr.arpa {
        kubeconfig $STATE/admin.kubeconfig $CLUSTER_NAME
    }
}
CONF
}

# A default storage class, and one-use folders, each bound to its node as on kind.
volume_manifests() { # FOLDER [the nodes' root, if it isn't ours]
  local n node
  for n in {1..72}; do
    node=${NODES[n > 64]}
    mkdir -p "${2:-}$1/$n"
    cat <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-$n}
spec:
  storageClassName: standard
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: $1/$n}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$node]}]}]}}
---
YAML
  done
  cat <<YAML
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
YAML
}
