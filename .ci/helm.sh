#!/usr/bin/env bash
# Runs the chart on real Kubernetes clusters, with the image that image.sh builds. Each scenario has
# a cluster of its own. `helm.sh SCENARIO...` runs only those.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
source .ci/kubernetes.sh

chart=deploy/helm/railstock
# This checkout's image has a tag of digits, which Helm takes for a number.
tag=20270101
healthy='.health == "HEALTH_HEALTHY"'

# Prepares the images, and runs this script again for each scenario.
main() {
  need helm:kubernetes-helm
  check_values
  need_docker
  need_kubernetes
  need curl weed:seaweedfs
  need_optimised
  local released scenario
  released=${RELEASED_BINARY:-$(bash .ci/release.sh)}
  export RAILSTOCK_BINARY=$railstock IMAGE=railstock-ci-$$-$RANDOM IMAGES=$scratch/images.tar
  # shellcheck disable=SC2317,SC2329
  tear_down() { docker image rm "$IMAGE":{"$tag",released,pause} >/dev/null 2>&1; }
  bash .ci/image.sh "$IMAGE:$tag" | tail -n 1
  RAILSTOCK_BINARY=$released bash .ci/image.sh "$IMAGE:released" | tail -n 1
  pause_image "$IMAGE:pause"
  docker save --output "$IMAGES" "$IMAGE"

  (($#)) || set -- upgrades resizing gitops
  for scenario; do
    printf '\n--> %s, at %d s\n' "$scenario" "$SECONDS"
    isolated bash .ci/helm.sh --inside "$scenario"
  done
  echo "Helm passed in $SECONDS s."
}

other_values() {
  cat <<END
shards: 11
replicas: 5
userId: none
image: {tag: $tag, pullSecrets: [pull]}
secrets: {existing: mine}
backup: {url: s3://bucket/prefix, secret: store}
node:
  antiAffinity: required
  zoneSpread: required
  updateStrategy: OnDelete
  admissionPolicy: false
  storage: {className: fast}
  env: {RAILSTOCK_LOG_FORMAT: text, RAILSTOCK_MEMORY_BUDGET: 1GiB}
  nodeSelector: {disk: fast}
  tolerations: [{key: storage, operator: Exists}]
router:
  autoscaling: {enabled: false}
  service: {type: LoadBalancer, annotations: {internal: "true"}}
END
}

check_values() {
  helm lint --strict --quiet "$chart"
  helm lint --strict --quiet "$chart" --values <(other_values)
  refused "a shard of two is refused" replicas helm template "$chart" --set replicas=2
  refused "a misspelt value is refused" shrads helm template "$chart" --set shrads=2
  refused "backups need credentials" backup.secret helm template "$chart" --set backup.url=s3://bucket
  refused "gitops needs a Secret" secrets.existing helm template "$chart" --set gitops=true
  helm template "$chart" --values <(other_values) >"$scratch/other.yaml"
  grep -q "image: \"railstock:$tag\"" "$scratch/other.yaml" || fail "a tag of digits is garbled"
  ! grep -E '(runAsUser|runAsGroup|fsGroup):' "$scratch/other.yaml" || fail "userId=none names an id"
}

# start 4|6: starts Kubernetes, and records every change to a pod.
start() {
  railstock=$RAILSTOCK_BINARY
  # shellcheck disable=SC2317,SC2329
  tear_down() {
    (($1 == 0)) || explain >&2
    exit "$1"
  }
  start_kubernetes "$1" "$IMAGES" "$IMAGE:pause"
  background pods kubectl get pods --watch --output json
  export RAILSTOCK_ADDR=railstock.railway.svc.cluster.local:12306
  # Every pod must fit on two cores. Only nodes are kept off the machine by `take_down`.
  cat >"$scratch/values.yaml" <<END
image: {repository: $IMAGE, tag: "$tag", pullPolicy: Never}
node: {resources: {requests: {cpu: 100m, memory: 64Mi}}}
router: {resources: {requests: {cpu: 100m, memory: 64Mi}}, tolerations: [{key: repairs, operator: Exists}]}
END
}

explain() {
  tail -n 5 "$scratch"/{containerd,kubelet,bench}.log
  kubectl get pods --request-timeout 10s || return
  kubectl get events --field-selector type=Warning --sort-by lastTimestamp | tail -n 15
  kubectl logs --selector app.kubernetes.io/name=railstock --all-containers --prefix --tail 12 --ignore-errors
  timeout 10 "$railstock" cluster status
}

# install CHART [FLAG...]
install() {
  helm install railstock "$@" --values "$scratch/values.yaml" --wait --timeout 5m >"$scratch/notes"
}

# upgrade VALUES [FLAG...]
upgrade() {
  helm upgrade railstock "$chart" --reuse-values --wait --timeout 5m --set "$@" >/dev/null
}

rollback() {
  helm rollback railstock --wait --timeout 5m >/dev/null
}

uninstall() {
  helm uninstall railstock >/dev/null
  await 60 "every pod is gone" pods app.kubernetes.io/instance=railstock '. == []'
}

# Runs the lines of the notes that fetch the secrets.
fetch_secrets() {
  (cd "$scratch" && bash -ec "$(sed -n '/^  for file/,/^  done/p' notes)")
  export RAILSTOCK_TLS_CA=$scratch/ca.crt RAILSTOCK_TOKEN_FILE=$scratch/operate.token
}

own_secrets() {
  "$railstock" secrets "$scratch/mine" --name "${RAILSTOCK_ADDR%:*}" >/dev/null
  kubectl create secret generic mine --from-file "$scratch/mine"
  export RAILSTOCK_TLS_CA=$scratch/mine/ca.crt RAILSTOCK_TOKEN_FILE=$scratch/mine/operate.token
}

# status FILTER
status() {
  "$railstock" cluster status --json | expect status "$1"
}

# pods SELECTOR FILTER
pods() {
  kubectl get pods --selector "$1" --output json | expect pods ".items | $2"
}

# uids OBJECT...
uids() {
  kubectl get "$@" --output json | jq --raw-output '(.items // [.])[].metadata.uid'
}

# has SHARDS REPLICAS: the cluster that was founded is healthy, and has that shape.
has() {
  await 300 "it is healthy with shards=$1 and replicas=$2" status "$healthy and .clusterId == $cluster
    and (.shards | map(select(.slots > 0) | .nodes
      | map(select(.role == \"ROLE_LEADER\" or .role == \"ROLE_FOLLOWER\")) | length) == [range($1) | $2])"
}

# Imports a timetable, and sells until `audit`.
start_load() {
  await 60 "it takes a timetable" "$railstock" import --demo --if-empty
  cluster=$("$railstock" cluster status --json | jq .clusterId)
  start_bench
  await 60 "the load has begun" load_has_begun
}

start_bench() {
  background bench "$railstock" bench book --rate 20 --duration 20m --runs 300 --json
  bench=$!
}

# The load ends at once if it reaches a router that has yet to get the timetable, and is then started again.
load_has_begun() {
  cat "$scratch/bench.log"
  kill -0 "$bench" || start_bench
  status '.shards[0].bookings // 0 | tonumber > 20' 2>/dev/null
}

audit() {
  kill -INT "$bench"
  wait "$bench" || fail "the load or its audit failed: $(head -c 3000 "$scratch/bench.log")"
  # shellcheck disable=SC2016
  report bench | jq --compact-output '{seconds, ended_by, audit,
    sold: .calls.book.succeeded, refused: (.calls.book.refused // {} | map_values(.count)),
    longest_pause: ([foreach .timeline[] as $it (0; if $it.succeeded > 0 then 0 else . + 1 end)] | max)}' |
    tee "$scratch/bench.json"
  expect "it sold throughout, and passed its audit" <"$scratch/bench.json" \
    '.ended_by == "interrupt" and .audit.passed and .longest_pause < 20'
  jq --slurp . "$scratch/pods.log" | expect "no server ended by itself" '
    map(select(.spec.restartPolicy == "Always").status.containerStatuses[]?.restartCount) | max == 0'
}

# one_at_a_time WHAT COMMAND...: it must take a node of s1 down, and never two at once. A node is down
# from its deletion until it is first ready again, since a starved machine can fail any probe.
one_at_a_time() {
  local from
  from=$(kubectl get --raw /api/v1/namespaces/railway/pods | jq --raw-output .metadata.resourceVersion)
  "${@:2}"
  # shellcheck disable=SC2016
  jq --slurp --argjson from "$from" '[foreach (.[] | select(.metadata.labels["railstock/shard"] == "s1")) as $pod ({};
    .[$pod.metadata.name] |= ($pod.metadata.deletionTimestamp == null
      and (. or any($pod.status.conditions[]?; .type == "Ready" and .status == "True")));
    select(($pod.metadata.resourceVersion | tonumber) > $from) | map(select(not)) | length)] | max' \
    "$scratch/pods.log" | expect "$1, one node at a time" '. == 1'
}

# Prints how many there are, if the cluster is sound.
bookings() {
  "$railstock" cluster check --json | jq --exit-status '.shards | map(.bookings // 0 | tonumber) | add'
}

# renew OBJECT...: deletes them, until their StatefulSet has made them again. Left to itself, kubectl may
# take a new one for the old, and wait for ever.
renew() {
  local old
  old=$(uids "$@")
  kubectl delete --wait=false "$@"
  await 120 "$* are made again" are_new "$old" "$@"
} >/dev/null

# are_new UIDS OBJECT...
are_new() {
  local now
  now=$(uids "${@:2}") && ! grep -F "$1" <<<"$now"
}

# empty POD...: they lose their volumes.
empty() {
  renew "${@/#/pvc/data-railstock-}" "${@/#/pod/railstock-}"
}

# take_down POD...: they stay down until `end_repairs`.
take_down() {
  kubectl taint node machine repairs:NoSchedule >/dev/null
  renew "${@/#/pod/railstock-}"
}

end_repairs() {
  kubectl taint node machine repairs- >/dev/null
}

# held_back POD DOWN: the StatefulSet has tried to restart a pod, and must wait for the one that is down.
held_back() {
  await 60 "$1 is not restarted while $2 is down" has_event "railstock-$1 .*waits for railstock-$2"
}

has_event() {
  kubectl get events --output 'custom-columns=:message' | grep "$1"
}

# dry_run: the API server must take the manifests on stdin with no warning.
dry_run() {
  kubectl apply --dry-run=server --validate=strict --warnings-as-errors --filename - >/dev/null
}

# The last release's chart and image become this checkout's, under load.
upgrades() {
  start 4
  unpack_release "$scratch/released"
  sed --in-place "s/\"$tag\"/released/" "$scratch/values.yaml"
  install "$scratch/released/$chart"
  fetch_secrets
  start_load

  local upgraded=(image.tag="$tag" --set-string node.env.RAILSTOCK_MAX_VERSION=1) others
  take_down s1-0
  refused "no upgrade begins while a node is down" "railstock-s1-0 is not ready" upgrade "${upgraded[@]}"
  end_repairs
  kubectl rollout status statefulset/railstock-s1 --timeout 2m >/dev/null
  one_at_a_time "the last release is upgraded" upgrade "${upgraded[@]}"
  pods railstock/shard=s1 "map(.spec.containers[0].image) == [range(3) | \"$IMAGE:$tag\"]" >/dev/null
  has 1 3
  one_at_a_time "it is rolled back" rollback
  one_at_a_time "it is upgraded with the new defaults" \
    upgrade image.tag="$tag" --reset-values --values "$scratch/values.yaml"
  await 60 "the version rises" status "$healthy and .shards[0].version > 1"

  others=$(uids pod/railstock-s1-{1,2})
  take_down s1-0
  helm upgrade railstock "$chart" --reuse-values --set router.autoscaling.maxReplicas=4 >/dev/null
  echo "ok: an upgrade that restarts no node goes ahead while one is down"
  upgrade node.updateStrategy=OnDelete,node.env.RAILSTOCK_MEMORY_BUDGET=64MiB,node.tolerations[0].operator=Exists
  renew pod/railstock-s1-0
  has 1 3
  [[ $(uids pod/railstock-s1-{1,2}) == "$others" ]] || fail "mending one node restarted another"
  echo "ok: OnDelete mends the node that is down"
  end_repairs

  local leader
  leader=$(leader "$railstock" cluster status --json)
  empty "${leader#railstock-}"
  kubectl wait "pod/$leader" --for condition=Ready --timeout 2m >/dev/null
  echo "ok: a leader that lost its volume is replaced"
  has 1 3

  take_down s1-1
  refused "an eviction cannot take a second node" "disruption budget" evict s1-2
  end_repairs
  has 1 3
  audit

  local sold
  sold=$(bookings)
  take_down s1-0 s1-1
  empty s1-0 s1-1
  end_repairs
  await 120 "the empty pods run" pods railstock/shard=s1 'all(.status.containerStatuses[0].started)'
  await 120 "a shard that lost two volumes is saved" save_survivor
  await 120 "it is rescued" "$railstock" cluster rescue s1 --backup "$scratch/survivor" --yes
  "$railstock" cluster resume s1 >/dev/null
  empty s1-2
  has 1 3
  bookings | expect "the rescue kept every booking" ". == $sold"
}

# The file is written even if the rest of the call fails.
save_survivor() {
  rm -f "$scratch/survivor"
  "$railstock" cluster rescue s1 --save "$scratch/survivor"
}

# evict POD: asks whether it could be evicted.
evict() {
  kubectl create --raw "/api/v1/namespaces/railway/pods/railstock-$1/eviction?dryRun=All" --filename - \
    <<<"{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"railstock-$1\"}}"
}

# A new installation changes its shape under load, and is installed again on its volumes.
resizing() {
  start 4
  helm template railstock "$chart" | tee "$scratch/default.yaml" | dry_run
  helm template other "$chart" --values <(other_values) | dry_run
  echo "ok: the API server takes the defaults, and other values"
  sed s/podManagementPolicy/podPolicy/ "$scratch/default.yaml" |
    refused "it refuses an unknown field" 'unknown field' dry_run
  sed /allowPrivilegeEscalation/d "$scratch/default.yaml" |
    refused "and a pod that is not restricted" PodSecurity dry_run

  install "$chart" --set replicas=1
  fetch_secrets
  start_load
  refused "a call with no token is refused" UNAUTHENTICATED env -u RAILSTOCK_TOKEN_FILE "$railstock" stations
  await 60 "the headless Service names both routers" names_routers
  "$railstock" stations --addr railstock-routers.railway.svc.cluster.local:12306 >/dev/null

  local before
  before=$(uids pod/railstock-s1-0 && kubectl get replicasets --output name)
  upgrade replicas=5
  has 1 5
  upgrade replicas=3
  has 1 3
  upgrade shards=2,replicas=1
  has 2 1
  rollback
  await 60 "a rollback removes s2" pods railstock/shard=s2 '. == []'
  has 1 3
  refused "a drained shard's volumes are not used again" "volumes from before" upgrade shards=2
  kubectl delete pvc --selector app.kubernetes.io/instance=railstock,railstock/shard=s2 --timeout 1m >/dev/null
  upgrade shards=3,replicas=1
  has 3 1
  upgrade shards=2,replicas=3
  await 60 "the pods of s3 are gone" pods railstock/shard=s3 '. == []'
  has 2 3
  [[ $(uids pod/railstock-s1-0 && kubectl get replicasets --output name) == "$before" ]] ||
    fail "resizing restarted a node or the routers"
  audit

  local sold
  sold=$(bookings)
  openssl rand -hex 24 >"$scratch/new.token"
  kubectl patch secret railstock --patch "$(jq --null-input --rawfile new "$scratch/new.token" \
    '{stringData: {tokens: "operate \($new)", "operate.token": $new}}')"
  export RAILSTOCK_TOKEN_FILE=$scratch/new.token
  await 60 "a new token reaches the routers" "$railstock" stations

  uninstall
  refused "an install that would leave a shard behind is refused" "need shards=2,replicas=3" install "$chart"
  refused "and so is one that would leave voters behind" "need shards=2,replicas=3" \
    install "$chart" --set shards=2,replicas=1
  install "$chart" --set shards=2,userId=4242
  has 2 3
  bookings | expect "another install, as another user, has every booking" ". == $sold"
  refused "the old token is still refused" UNAUTHENTICATED \
    "$railstock" stations --token-file "$scratch/operate.token"

  uninstall
  kubectl delete pvc --selector railstock/shard=s1 --timeout 1m >/dev/null
  helm install railstock "$chart" --values "$scratch/values.yaml" --set shards=2 >/dev/null
  await 120 "with the first shard's volumes lost, no second cluster is founded" founded_already
}

names_routers() {
  [[ $(getent ahosts railstock-routers.railway.svc.cluster.local | grep -c STREAM) == 2 ]]
}

founded_already() {
  kubectl logs --selector app.kubernetes.io/component=found --tail -1 |
    grep "Cluster ${cluster//\"/} was already founded"
}

# sync VALUES: does as a tool that is built on `helm template` does, where there are no hooks.
sync() {
  local render=(helm template railstock "$chart" --namespace railway --values "$scratch/values.yaml"
    --set "gitops=true,secrets.existing=mine,ipv6=true,userId=1000680000,$1")
  "${render[@]}" >"$scratch/synced.yaml"
  ! grep helm.sh/hook "$scratch/synced.yaml" || fail "gitops renders a hook"
  "${render[@]}" | cmp - "$scratch/synced.yaml" || fail "the same values render differently"
  kubectl apply --filename "$scratch/synced.yaml" --prune --selector app.kubernetes.io/instance=railstock \
    --prune-allowlist batch/v1/Job >/dev/null
}

synced() {
  kubectl wait job --selector app.kubernetes.io/instance=railstock --for condition=Complete --timeout 5m
  kubectl rollout status statefulset,deployment --timeout 5m
} >/dev/null

start_store() {
  local key
  key=$(openssl rand -hex 16)
  # It leaves sockets in /tmp, so it gets one of its own.
  AWS_ACCESS_KEY_ID=ci AWS_SECRET_ACCESS_KEY=$key background store \
    env --chdir "$(dirname "$(command -v weed)")" unshare --mount sh -c "mount --types tmpfs tmpfs /tmp &&
      exec ./weed server -dir /tmp -ip 127.0.0.1 -master.volumeSizeLimitMB 64 -s3 -s3.ip.bind $machine"
  store=(curl --silent --fail --globoff --aws-sigv4 aws:amz:us-east-1:s3 --user "ci:$key"
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "http://[$machine]:8333/backups")
  kubectl create secret generic store --from-literal=AWS_{ACCESS_KEY_ID=ci,SECRET_ACCESS_KEY="$key"} \
    --from-literal=AWS_{ENDPOINT_URL="http://[$machine]:8333",ALLOW_HTTP=true}
}

has_backup() {
  "${store[@]}" | grep '<Key>railway/'
}

# Machines with no kubelet, on which pods can be scheduled: add_machines ZONE...
add_machines() {
  local zone name
  for zone; do
    name=$zone-$((++machines))
    kubectl create --filename - <<END
apiVersion: v1
kind: Node
metadata:
  name: $name
  labels: {pool: zoned, kubernetes.io/hostname: $name, topology.kubernetes.io/zone: $zone}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}}
END
    kubectl taint node "$name" node.kubernetes.io/not-ready-
  done >/dev/null
}

# No hooks, IPv6 alone, and a user id of OpenShift's kind. Then backups and zones.
gitops() {
  start 6
  start_store
  own_secrets
  sync replicas=1
  synced
  start_load
  pods railstock/shard=s1 '.[0].status | (.podIPs | map(.ip | contains(":")) == [true])' >/dev/null
  [[ $(find "$scratch/volumes" -name node -printf %U -quit) == 1000680000 ]] || fail "the node runs as another user"

  await 60 "the object store is up" "${store[@]}" --request PUT
  local values=replicas=3,backup.url=s3://backups/railway,backup.secret=store others
  values+=,backup.env.AWS_REGION=us-east-1
  sync "$values"
  synced
  has 1 3
  await 90 "a backup is in the store" has_backup
  curl --silent --fail --globoff "http://[$(kubectl get pods --selector app.kubernetes.io/component=backup \
    --output 'jsonpath={.items[0].status.podIP}')]:9090/metrics" | grep '^railstock_.*backup' >/dev/null ||
    fail "the backups have no metrics"

  others=$(uids pod/railstock-s1-{1,2})
  take_down s1-0
  sync "$values,node.env.RAILSTOCK_ROUND_TRIP=150ms"
  held_back s1-2 s1-0
  [[ $(uids pod/railstock-s1-{1,2}) == "$others" ]] || fail "a sync took a second node down"
  end_repairs
  one_at_a_time "the sync goes on once that node is back" synced
  has 1 3
  audit

  local machines=0 zones='map(.spec.nodeName // "none" | split("-")[0]) | sort'
  local nodes=app.kubernetes.io/instance=zoned,railstock/shard=s1
  add_machines east east west west north
  kubectl cordon north-5 >/dev/null
  helm install zoned "$chart" --values "$scratch/values.yaml" \
    --set node.zoneSpread=required,node.nodeSelector.pool=zoned,router.nodeSelector.pool=zoned >/dev/null
  await 60 "a node waits rather than share a zone" pods "$nodes" "($zones) == [\"east\", \"none\", \"west\"]
    and any(.[].status.conditions[]?.message // \"\"; contains(\"topology spread\"))"
  kubectl uncordon north-5 >/dev/null
  await 60 "a shard spreads over three zones" pods "$nodes" "($zones) == [\"east\", \"north\", \"west\"]"
}

if [[ ${1:-} == --inside ]]; then "$2"; else main "$@"; fi
