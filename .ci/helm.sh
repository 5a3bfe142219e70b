#!/usr/bin/env bash
# Installs, resizes and reinstalls the chart with the real Helm, API server and controllers.
# kubelet.py runs the pods as local processes. All of it is in a private network namespace.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh

if [[ ${1:-} != --inside ]]; then
  need etcd helm:kubernetes-helm jq kubectl:kubernetes-client openssl \
    kube-apiserver:kubernetes-server kube-controller-manager:kubernetes-server
  command -v ip >/dev/null || apt_get install iproute2
  need_optimised
  RAILSTOCK_BINARY=$railstock unshare --map-root-user --net --mount bash .ci/helm.sh --inside
  exit
fi

railstock=$RAILSTOCK_BINARY
chart=deploy/helm/railstock
api=https://127.0.0.1:6443
KUBE_TOKEN=$(openssl rand -hex 16)
export KUBE_TOKEN KUBE_CA=$scratch/certificates/apiserver.crt KUBECONFIG=$scratch/kubeconfig
export HELM_CACHE_HOME=$scratch/helm KUBECACHEDIR=$scratch/kubectl no_proxy='*'

tear_down() {
  (($1 == 0)) || tail -n 12 "$scratch"/{pods/*,kubelet,controllers}.log >&2
}

start_kubernetes() {
  ip link set lo up
  ip address add 192.0.2.254/24 dev lo
  echo "127.0.0.1 localhost" >"$scratch/hosts"
  mount --bind "$scratch/hosts" /etc/hosts

  echo "$KUBE_TOKEN,ci,ci,system:masters" >"$scratch/users.csv"
  openssl genrsa -out "$scratch/accounts.key" 2048
  background etcd etcd --data-dir "$scratch/etcd" --unsafe-no-fsync
  background api kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --service-cluster-ip-range 10.0.0.0/24 --cert-dir "$scratch/certificates" \
    --token-auth-file "$scratch/users.csv" --service-account-issuer "$api" \
    --service-account-key-file "$scratch/accounts.key" \
    --service-account-signing-key-file "$scratch/accounts.key"
  {
    kubectl config set-cluster ci --server "$api" --certificate-authority "$KUBE_CA"
    kubectl config set-credentials ci --token "$KUBE_TOKEN"
    kubectl config set-context ci --cluster ci --user ci --namespace railway
    kubectl config use-context ci
  } >/dev/null
  await 90 "the API server is up" kubectl get --raw /readyz

  kubectl create namespace railway
  kubectl label namespace railway pod-security.kubernetes.io/{enforce,warn}=restricted
  local controllers=(deployment replicaset statefulset job endpointslice disruption serviceaccount
    garbagecollector horizontalpodautoscaling pvc-protection)
  background controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
    --secure-port 0 "${controllers[@]/#/--controllers=}"
  background kubelet python3 .ci/kubelet.py "$api" "$railstock" "$scratch/pods"
}

# dry_run: the API server must take the manifests on stdin with no warning.
dry_run() {
  kubectl apply --dry-run=server --validate=strict --warnings-as-errors --filename - >/dev/null
}

# release VERB [FLAG...]
release() {
  helm "$1" railstock "$chart" --wait --timeout 90s "${@:2}" >"$scratch/notes"
}

# status FILTER
status() {
  "$railstock" cluster status --json | expect status "$1"
}

# selling COUNT: that many shards have slots, all is in its place, and no booking is missing.
selling() {
  await 60 "it is healthy with shards=$1" status ".health == \"HEALTH_HEALTHY\" and .clusterId == $cluster
    and (.shards | map(select(.slots > 0)) | length == $1)"
  "$railstock" cluster check --json | expect "and sound, with every booking" \
    ".problems == null and (.shards | map(.bookings // 0 | tonumber) | add == $sold)"
}

first_pods() {
  kubectl get pods --selector railstock/shard=s1 --output 'jsonpath={.items[*].metadata.uid}'
}

no_pods() {
  kubectl get pods --selector "$1" --output json | expect pods '.items == []'
}

founded_already() {
  local pod
  pod=$(kubectl get pods --selector app.kubernetes.io/component=found --output name)
  grep "Cluster ${cluster//\"/} was already founded" "$scratch/pods/${pod#pod/}.log"
}

uninstall() {
  helm uninstall railstock >/dev/null
  await 30 "every pod is gone" no_pods app.kubernetes.io/instance=railstock
}

cat >"$scratch/other.yaml" <<'EOF'
shards: 11
replicas: 5
image: {tag: other, pullSecrets: [pull]}
secrets: {existing: mine}
node:
  antiAffinity: required
  storage: {className: fast}
  env: {RAILSTOCK_LOG_FORMAT: text, RAILSTOCK_MEMORY_BUDGET: 1GiB}
  nodeSelector: {disk: fast}
  tolerations: [{key: storage, operator: Exists}]
router:
  autoscaling: {enabled: false}
  service: {type: LoadBalancer, annotations: {internal: "true"}}
EOF
helm lint --strict "$chart"
helm lint --strict "$chart" --values "$scratch/other.yaml"
refused "a shard of two is refused" replicas helm template "$chart" --set replicas=2
refused "a misspelt value is refused" shrads helm template "$chart" --set shrads=2

start_kubernetes
helm template railstock "$chart" | tee "$scratch/default.yaml" | dry_run
helm template other "$chart" --values "$scratch/other.yaml" | dry_run
echo "ok: the API server takes the defaults, and other values"
sed s/podManagementPolicy/podPolicy/ "$scratch/default.yaml" |
  refused "it refuses an unknown field" 'unknown field' dry_run
sed /allowPrivilegeEscalation/d "$scratch/default.yaml" |
  refused "and a pod that is not restricted" PodSecurity dry_run

release install
echo "ok: install --wait ends"
# The lines of the notes that fetch the secrets.
(cd "$scratch" && bash -ec "$(sed -n '/^  for file/,/^  done/p' notes)")
export RAILSTOCK_ADDR=railstock.railway.svc.cluster.local:12306 RAILSTOCK_TLS_CA=$scratch/ca.crt
await 10 "the routers' Service answers" "$railstock" health
refused "a call with no token is refused" UNAUTHENTICATED "$railstock" stations
export RAILSTOCK_TOKEN_FILE=$scratch/operate.token
"$railstock" import --demo --if-empty >/dev/null
"$railstock" bench book --count 500 --runs 100 --json | tee "$scratch/bench.json" |
  expect "it sells" '.calls.book.succeeded > 400 and .audit.passed'
sold=$(jq .calls.book.succeeded "$scratch/bench.json")
cluster=$("$railstock" cluster status --json | jq .clusterId)
pods=$(first_pods)

openssl rand -hex 24 >"$scratch/operate.token.new"
kubectl patch secret railstock --patch "$(jq --null-input --rawfile new "$scratch/operate.token.new" \
  '{stringData: {tokens: "operate \($new)", "operate.token": $new}}')"
export RAILSTOCK_TOKEN_FILE=$scratch/operate.token.new
await 10 "a new token reaches the routers" "$railstock" stations

release upgrade --set shards=2
selling 2
refused "replicas cannot change" "replicas must stay 3" release upgrade --set shards=2,replicas=5
release upgrade --set shards=1
await 30 "the pods of s2 are gone" no_pods railstock/shard=s2
selling 1

refused "a drained shard's volumes are not used again" "volumes from before" \
  release upgrade --set shards=2
kubectl delete pvc --selector app.kubernetes.io/instance=railstock,railstock/shard=s2 --timeout 30s
release upgrade --set shards=2
selling 2
[[ $(first_pods) == "$pods" ]] || fail "resizing restarted the first shard"

release upgrade --set shards=2,node.env.RAILSTOCK_MEMORY_BUDGET=64MiB
[[ $(first_pods) != "$pods" ]] || fail "a new setting restarted no node"
selling 2

uninstall
refused "an install that would leave a shard behind is refused" "hold 2 shards" release install
release install --set shards=2 --wait-for-jobs
selling 2

release upgrade --set shards=3
selling 3
helm rollback railstock --wait --timeout 90s
await 30 "a rollback removes s3" no_pods railstock/shard=s3
selling 2
refused "the old token is still refused" UNAUTHENTICATED \
  "$railstock" stations --token-file "$scratch/operate.token"

uninstall
"$railstock" secrets "$scratch/mine" --name "${RAILSTOCK_ADDR%:*}" >/dev/null
kubectl create secret generic mine --from-file "$scratch/mine"
export RAILSTOCK_TLS_CA=$scratch/mine/ca.crt RAILSTOCK_TOKEN_FILE=$scratch/mine/operate.token
release install --set shards=2,secrets.existing=mine
selling 2

uninstall
kubectl delete pvc --selector railstock/shard=s1 --timeout 30s
helm install railstock "$chart" --set shards=2 >/dev/null
await 60 "with the first shard's volumes lost, no second cluster is founded" founded_already

! grep Failed "$scratch/kubelet.log" || fail "a pod failed"
echo "Helm passed in $SECONDS s."
