#!/usr/bin/env bash
# Tests the alert rules, and tries them and the dashboard on a Prometheus that scrapes `dev`.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need curl jq
need_optimised

alerts=$PWD/deploy/prometheus/alerts.yml
tests=deploy/prometheus/alerts.test.yml
dashboard=deploy/grafana/railstock.json

# Debian's package is only unpacked, as installing it would start a server.
PATH=$PATH:$tools/prometheus/usr/bin
if ! command -v promtool >/dev/null; then
  (cd "$scratch" && apt_get download prometheus)
  mkdir -p "$tools"
  dpkg --extract "$scratch"/prometheus_*.deb "$tools/prometheus"
fi

# ask PATH [CURL_FLAG...]
ask() {
  curl --silent --show-error --max-time 10 --get "http://$prometheus/api/v1/$1" "${@:2}"
}

# query EXPRESSION FILTER: its series must satisfy the filter.
query() {
  ask query --data-urlencode "query=$1" | expect "$1" ".status == \"success\" and (.data.result | $2)"
}

promtool check rules --lint-fatal "$alerts"
promtool test rules "$tests"
for alert in $(grep -oP -- '- alert: \K\w+' "$alerts" | xargs); do
  grep -qx " *alertname: $alert" "$tests" || fail "no test makes $alert fire"
done

start_dev "$railstock" dev --http 127.0.0.1:0
background backups "$railstock" backup "$scratch/backups" --every 1h --http 127.0.0.1:0
await 30 "a schedule has taken a backup" grep "verified a backup" "$scratch/backups.log"
# `dev` has no certificates.
"$railstock" secrets "$scratch/secrets" >/dev/null
background node "$railstock" node --shard a --data "$scratch/node" --listen 127.0.0.1:0 \
  --http 127.0.0.1:0 --peer-cert "$scratch/secrets/peer.crt" --peer-key "$scratch/secrets/peer.key" \
  --peer-ca "$scratch/secrets/peer-ca.crt"
await 30 "a node with a certificate listens" grep "metrics at" "$scratch/node.log"
cat >"$scratch/prometheus.yml" <<EOF
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [$alerts]
scrape_configs:
  - job_name: dev
    static_configs: [{targets: ["$(grep -oP 'console at http://\K[^/ ]+' "$scratch/dev.out")"]}]
  - job_name: backups
    static_configs: [{targets: ["$(grep -oP 'metrics at http://\K\S+' "$scratch/backups.log")"]}]
  - job_name: node
    static_configs: [{targets: ["$(grep -oP 'metrics at http://\K\S+' "$scratch/node.log")"]}]
EOF
background prometheus prometheus --config.file "$scratch/prometheus.yml" \
  --storage.tsdb.path "$scratch/tsdb" --web.listen-address 127.0.0.1:0
listening='Listening on.* address=\K\S+'
await 30 "Prometheus listens" grep -P "$listening" "$scratch/prometheus.log"
prometheus=$(grep -oP "$listening" "$scratch/prometheus.log")

# Some series begin with their first event.
read -ra book <<<"$(suggestion book)"
"${book[@]}" >/dev/null
await 30 "it has scraped that three times" \
  query 'count_over_time(railstock_calls_total{method="Book"}[1m]) > 2' 'length > 0'

for metric in $(grep -ohP '(?<![\w:])(railstock|process)_\w+' "$alerts" "$dashboard" | sort -u | xargs); do
  query "$metric" 'length > 0' >/dev/null
done
echo "ok: every metric that the alerts and the dashboard name is exported"
query 'railstock_calls_total{method="Book", code="OK"}' 'length == 1' >/dev/null

jq --compact-output '.panels[].targets[]?' "$dashboard" | while read -r target; do
  expression=$(jq --raw-output '.expr | gsub("\\$__rate_interval"; "1m")' <<<"$target")
  labels=$(jq --compact-output '[.legendFormat | scan("{{(\\w+)}}")[]]' <<<"$target")
  query "$expression" "length > 0 and all($labels - (.metric | keys) == [])" >/dev/null
done
echo "ok: every query of the dashboard gives series, with the labels that its legend shows"

ask rules | expect "every rule is evaluated, and none fires" '[.data.groups[].rules[]]
  | length > 0 and all(.health == "ok" and .state != "firing")'
stop_dev
echo "Monitoring passed in $SECONDS s."
