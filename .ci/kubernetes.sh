# shellcheck shell=bash
# A Kubernetes of one machine, with every real part: API server, controllers, scheduler, kubelet,
# containerd, kube-proxy and CoreDNS. It has namespaces of its own, so it can reach nothing outside,
# and its processes, mounts and firewall rules end with the script. Source lib.sh first.
# shellcheck disable=SC2154

need_kubernetes() {
  need coredns etcd helm:kubernetes-helm jq openssl kube-apiserver:kubernetes-server
  # A kubectl that is on the PATH may be too old for this server.
  PATH=$(conda_package kubernetes-client):$PATH
  CNI_PLUGINS=$(conda_package cni-plugins)/../lib/cni
  export CNI_PLUGINS
  type containerd ctr runc ip iptables >/dev/null 2>&1 ||
    apt_get install containerd runc iproute2 iptables
}

# pause_image TAG: builds the image that holds a pod's namespaces open.
pause_image() {
  { echo /bin/sleep && ldd /bin/sleep | grep -oP '\s\K/\S+'; } |
    tar --create --absolute-names --dereference --files-from - |
    docker import --change 'ENTRYPOINT ["/bin/sleep", "infinity"]' - "$1" >/dev/null
}

# isolated COMMAND...: runs a command that may call `start_kubernetes`. It need not clean up: its
# processes end when it does, and its scratch folder is within this script's.
isolated() {
  local status=0
  export CGROUP=railstock-ci-$BASHPID-$RANDOM
  TMPDIR=$scratch timeout --foreground --signal KILL 20m \
    unshare --net --mount --uts --ipc --pid --mount-proc --kill-child "$@" || status=$?
  find /sys/fs/cgroup -depth -type d -path "*/$CGROUP*" -delete
  return "$status"
}

# Keeps the kubelet and containerd from the machine's own files and kernel settings.
shield_machine() {
  local folder setting
  for folder in /run /var/lib /var/log; do
    mount --types tmpfs tmpfs "$folder"
  done
  mount --make-rshared /
  # These are not namespaced, and the kubelet would change them if it saw other values.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    replace "/proc/sys/${setting%=*}" <<<"${setting#*=}"
  done
}

# replace FILE: within the namespace, the file has what is on stdin.
replace() {
  cat >"/run/${1##*/}"
  mount --bind "/run/${1##*/}" "$1"
}

# start_network 4|6: sets `machine`, `pod_range` and `service_range`, of that IP version alone.
start_network() {
  local everywhere
  ip link set lo up
  ip link add uplink up type bridge
  if (($1 == 4)); then
    machine=192.0.2.1 pod_range=10.1.0.0/16 service_range=10.0.0.0/24 everywhere=0.0.0.0/0
    sysctl --quiet net.ipv4.ip_forward=1
  else
    machine=fd00::1 pod_range=fd00:1::/64 service_range=fd00:2::/112 everywhere=::/0
    sysctl --quiet net.ipv6.conf.all.forwarding=1 net.ipv6.conf.default.accept_dad=0
  fi
  ip address add "$machine" dev lo
  ip "-$1" route add "$service_range" dev uplink src "$machine"
  hostname machine
  replace /etc/hosts <<<"127.0.0.1 localhost machine"
  replace /etc/resolv.conf <<<"nameserver $machine"

  mkdir /run/cni.d
  cat >/run/cni.d/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
  "type": "host-local", "subnet": "$pod_range", "routes": [{"dst": "$everywhere"}]}}]}
END
}

start_control_plane() {
  local api=https://127.0.0.1:6443 token
  token=$(openssl rand -hex 16)
  echo "$token,ci,ci,system:masters" >/run/users.csv
  openssl genrsa -out /run/accounts.key 2048
  background etcd etcd --data-dir /var/lib/etcd --unsafe-no-fsync
  background api kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
    --advertise-address "$machine" --endpoint-reconciler-type none \
    --service-cluster-ip-range "$service_range" --cert-dir /run/certificates \
    --token-auth-file /run/users.csv --service-account-issuer "$api" \
    --service-account-key-file /run/accounts.key --service-account-signing-key-file /run/accounts.key
  {
    kubectl config set-cluster ci --server "$api" --certificate-authority /run/certificates/apiserver.crt
    kubectl config set-credentials ci --token "$token"
    kubectl config set-context ci --cluster ci --user ci --namespace railway
    kubectl config use-context ci
  } >/dev/null
  await 120 "the API server is up" kubectl get --raw /readyz

  local alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  # With no controller for their lifecycle, machines that have no kubelet stay ready.
  background controllers kube-controller-manager "${alone[@]}" --controllers '*,-nodelifecycle' \
    --use-service-account-credentials --flex-volume-plugin-dir /run/volume-plugins
  background scheduler kube-scheduler "${alone[@]}"
  background proxy kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr "$pod_range" \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  cat >/run/Corefile <<END
. {
  bind $machine
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG ci
  }
}
END
  background dns coredns -conf /run/Corefile
}

# start_machine ARCHIVE PAUSE: with the images in that file, one of which is from `pause_image`.
start_machine() {
  cat >/run/containerd.toml <<END
version = 2
root = "$scratch/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$2"
disable_apparmor = true
# No pod needs to be safer from the OOM killer than this script is.
restrict_oom_score_adj = true
cni = {bin_dir = "$CNI_PLUGINS", conf_dir = "/run/cni.d"}
END
  background containerd containerd --config /run/containerd.toml
  await 60 "containerd is up" ctr version
  ctr --namespace k8s.io images import "$1" >/dev/null

  local hierarchy
  for hierarchy in $(findmnt --noheadings --list --types cgroup,cgroup2 --output TARGET); do
    mkdir -p "$hierarchy/$CGROUP"
  done
  cat >/run/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupRoot: /$CGROUP
clusterDNS: ["$machine"]
clusterDomain: cluster.local
evictionHard: {memory.available: 1Mi}
failCgroupV1: false
failSwapOn: false
imageGCHighThresholdPercent: 100
oomScoreAdj: 0
protectKernelDefaults: true
syncFrequency: 5s
volumePluginDir: /run/volume-plugins
END
  background kubelet kubelet --config /run/kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$machine"
  await 120 "the kubelet is ready" kubectl wait node/machine --for condition=Ready --timeout 0
  kubectl taint node machine node.kubernetes.io/not-ready- >/dev/null
}

# Local volumes, unlike hostPath ones, get the pod's fsGroup as a cloud's disks do. None is used twice.
make_volumes() {
  local number
  for number in {1..40}; do
    mkdir -p "$scratch/volumes/$number"
    cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-$number}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  local: {path: $scratch/volumes/$number}
  nodeAffinity: {required: {nodeSelectorTerms: [matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]]}}
END
  done | kubectl create --filename - >/dev/null
}

# start_kubernetes 4|6 ARCHIVE PAUSE
start_kubernetes() {
  export KUBECONFIG=/run/kubeconfig KUBECACHEDIR=/run/kubectl HELM_CACHE_HOME=/run/helm no_proxy='*'
  shield_machine
  start_network "$1"
  start_control_plane
  start_machine "$2" "$3"
  make_volumes
  kubectl create namespace railway
  kubectl label namespace railway pod-security.kubernetes.io/{enforce,warn}=restricted
}
