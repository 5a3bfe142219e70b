# Two routers and a shard of three nodes, selling the demo railway. See docs/deploy.md.
name: railstock

x-container: &container
  image: ${RAILSTOCK_IMAGE:-railstock}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-peer-secrets: &peer-secrets peer-secrets:/secrets/peer:ro
x-client-secrets: &client-secrets client-secrets:/secrets/client:ro

x-peer-environment: &peer-environment
  RAILSTOCK_JOIN: a1:7000,a2:7000,a3:7000
  RAILSTOCK_PEER_CA: /secrets/peer/peer-ca.crt
  RAILSTOCK_PEER_CERT: /secrets/peer/peer.crt
  RAILSTOCK_PEER_KEY: /secrets/peer/peer.key

x-health: &health
  interval: 2s
  timeout: 5s
  retries: 5
  start_period: 1m

x-node: &node
  <<: *container
  restart: unless-stopped
  environment:
    <<: *peer-environment
    RAILSTOCK_LISTEN: 0.0.0.0:7000
    RAILSTOCK_HTTP: 0.0.0.0:9090
    RAILSTOCK_DATA: /var/lib/railstock/data/node
  healthcheck:
    <<: *health
    test: [CMD, railstock, health, --node, "127.0.0.1:7000"]
  depends_on:
    peer-secrets: {condition: service_completed_successfully}

x-router: &router
  <<: *container
  restart: unless-stopped
  command: router
  environment:
    <<: *peer-environment
    RAILSTOCK_LISTEN: 0.0.0.0:12306
    RAILSTOCK_HTTP: 0.0.0.0:8443
    RAILSTOCK_TLS_CERT: /secrets/client/tls.crt
    RAILSTOCK_TLS_KEY: /secrets/client/tls.key
    RAILSTOCK_TOKENS: /secrets/client/tokens
  volumes: [*peer-secrets, *client-secrets]
  healthcheck:
    <<: *health
    test: [CMD, railstock, health, --tls-ca, /secrets/client/ca.crt]

x-client: &client
  <<: *container
  environment: &client-environment
    RAILSTOCK_ADDR: router1:12306
    RAILSTOCK_TLS_CA: /secrets/client/ca.crt
    RAILSTOCK_TOKEN_FILE: /secrets/client/operate.token
  volumes: [*client-secrets]

# A client that can write backups, to its working directory or to S3. The AWS variables are the host's.
x-keeper: &keeper
  <<: *client
  working_dir: /var/lib/railstock/data
  volumes: [*client-secrets, "backups:/var/lib/railstock/data"]
  environment:
    <<: *client-environment
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_ENDPOINT_URL:
    AWS_ALLOW_HTTP:

services:
  # Two unrelated sets of secrets, so that nothing that a node can read is accepted by a router's
  # API, and nothing that a client can read is accepted by a node.
  peer-secrets:
    <<: *container
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: secrets /var/lib/railstock/data
    network_mode: none
    volumes: ["peer-secrets:/var/lib/railstock/data"]
  client-secrets:
    <<: *container
    command: secrets /var/lib/railstock/data --name router1 --name router2
    network_mode: none
    volumes: ["client-secrets:/var/lib/railstock/data"]

  a1:
    <<: *node
    command: node --shard a --advertise a1:7000
    volumes: [*peer-secrets, "a1:/var/lib/railstock/data"]
  a2:
    <<: *node
    command: node --shard a --advertise a2:7000
    volumes: [*peer-secrets, "a2:/var/lib/railstock/data"]
  a3:
    <<: *node
    command: node --shard a --advertise a3:7000
    volumes: [*peer-secrets, "a3:/var/lib/railstock/data"]

  # Nodes are not healthy until this has run.
  found:
    <<: *container
    command: cluster init --patience 2m
    environment: *peer-environment
    volumes: [*peer-secrets]
    depends_on: [a1, a2, a3]

  router1:
    <<: *router
    ports:
      - 127.0.0.1:${ROUTER1_PORT:-12306}:12306
      - 127.0.0.1:${CONSOLE1_PORT:-8443}:8443
    depends_on:
      client-secrets: {condition: service_completed_successfully}
      found: {condition: service_completed_successfully}

  load:
    <<: *client
    command: import --demo --if-empty
    depends_on:
      router1: {condition: service_healthy}

  router2:
    <<: *router
    ports:
      - 127.0.0.1:${ROUTER2_PORT:-12307}:12306
      - 127.0.0.1:${CONSOLE2_PORT:-8444}:8443
    # `up --wait` takes a finished job for a failure unless some service waits for it.
    depends_on:
      load: {condition: service_completed_successfully}

  b1:
    <<: *node
    profiles: [shard-b]
    command: node --shard b --advertise b1:7000
    volumes: [*peer-secrets, "b1:/var/lib/railstock/data"]
  b2:
    <<: *node
    profiles: [shard-b]
    command: node --shard b --advertise b2:7000
    volumes: [*peer-secrets, "b2:/var/lib/railstock/data"]
  b3:
    <<: *node
    profiles: [shard-b]
    command: node --shard b --advertise b3:7000
    volumes: [*peer-secrets, "b3:/var/lib/railstock/data"]

  backups:
    <<: *keeper
    profiles: [backups]
    restart: unless-stopped
    command: >-
      backup ${BACKUP_TO:-.} --every ${BACKUP_EVERY:-1h} --keep ${BACKUP_KEEP:-48}
      --addr router1:12306,router2:12306 --http 0.0.0.0:9090 --insecure
    depends_on:
      router1: {condition: service_healthy}

  # docker compose run --rm cli cluster status
  cli:
    <<: *keeper
    profiles: [cli]

volumes:
  peer-secrets:
  client-secrets:
  backups:
  a1:
  a2:
  a3:
  b1:
  b2:
  b3:
