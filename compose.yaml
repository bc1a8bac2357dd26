# docker compose up --build --wait. docs/guides/deploy.md has the rest.
name: schedlab

x-schedlab: &schedlab
  build: .
  init: true
  restart: on-failure:5
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ray-node: &ray-node
  <<: *schedlab
  shm_size: 256m  # Ray's object store does not fit in the default

x-ray-token: &ray-token
  RAY_AUTH_TOKEN_PATH: /state/ray/token  # the head makes it

x-health: &health
  interval: 2s
  timeout: 10s
  retries: 5
  start_period: 2m

services:
  # etcd's image has no shell and no folder for a user other than root. A new volume takes its owner from this image.
  etcd-volume:
    <<: *schedlab
    restart: "no"
    command: [mkdir, -p, -m, "700", /state/etcd/data]
    volumes: ["etcd:/state/etcd"]
    network_mode: none

  etcd:
    image: gcr.io/etcd-development/etcd:v3.5.21
    user: "10001:10001"
    restart: on-failure:5
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    command:
      - etcd
      - --data-dir=/state/etcd/data
      - --listen-client-urls=unix://client:0
      - --advertise-client-urls=unix://client:0
      - --listen-peer-urls=unix://peer:0
      - --initial-advertise-peer-urls=unix://peer:0
      - --initial-cluster=default=unix://peer:0
      - --enable-grpc-gateway=false
      - --auto-compaction-retention=1m
      - --snapshot-count=1000
    volumes: ["etcd:/state/etcd"]
    # etcd asks for no password, and the host can reach even an internal network. So it has only sockets, in this folder.
    working_dir: /state/etcd/data
    network_mode: none
    depends_on:
      etcd-volume: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, etcdctl, "--endpoints=unix://client:0", get, health]  # `endpoint health` fails while etcd is full

  apiserver:
    <<: *schedlab
    command:
      - schedlab
      - apiserver
      - --etcd=unix:///state/etcd/data/client:0
      - --etcd-compact
      - --listen=0.0.0.0
      - --port=${SCHEDLAB_PORT:-6443}
      - --advertise=apiserver
      - --state-dir=/state/api
      - --speed=${SCHEDLAB_SPEED:-1}
    ports: ["127.0.0.1:${SCHEDLAB_PORT:-6443}:${SCHEDLAB_PORT:-6443}"]
    volumes: ["api:/state/api", "etcd:/state/etcd:ro"]
    depends_on:
      etcd: {condition: service_healthy}
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - |
          import http.client, os, ssl
          tls = ssl.create_default_context(cafile="/state/api/credentials/ca.crt")
          server = http.client.HTTPSConnection("127.0.0.1:${SCHEDLAB_PORT:-6443}", context=tls)
          server.request("GET", "/readyz")
          assert server.getresponse().status == 200 and os.path.exists("/state/api/kubeconfig")

  ray-head:
    <<: *ray-node
    command: [schedlab, ray-head, --listen=0.0.0.0, --port=6379, --state-dir=/tmp/node]
    environment: *ray-token
    volumes: ["ray:/state/ray"]
    healthcheck:
      <<: *health
      test: [CMD, test, -e, /tmp/node/ready]

  ray-worker:
    <<: *ray-node
    command: [schedlab, ray-worker, "ray-head:6379", --state-dir=/tmp/node]
    restart: on-failure  # a worker that is cut off from the head stops, and fails to start for as long as the cut lasts
    environment: *ray-token
    volumes: ["ray:/state/ray:ro"]
    depends_on:
      ray-head: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, test, -e, /tmp/node/ready]

  emulator:
    <<: *ray-node
    command:
      - schedlab
      - up
      - --server=/state/api/kubeconfig-remote
      - --ray-address=ray-head:6379
      - --state-dir=/tmp/emulator
    environment:
      <<: *ray-token
      SCHEDLAB_SCENARIO: ${SCHEDLAB_SCENARIO:-cluster.yaml}
      SCHEDLAB_MODEL: ${SCHEDLAB_MODEL:-}
    working_dir: /scenarios
    volumes:
      - api:/state/api:ro
      - ray:/state/ray:ro
      - type: bind  # in the short form, a folder without ./ would be taken for a volume's name
        source: ${SCHEDLAB_SCENARIO_DIR:-loadtest}
        target: /scenarios
        read_only: true
    stop_grace_period: 30s
    depends_on:
      apiserver: {condition: service_healthy}
      ray-worker: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, test, -e, /tmp/emulator/kubeconfig]

  locust:
    <<: *schedlab
    command: [locust, --locustfile=/app/loadtest/locustfile.py, --web-host=0.0.0.0, --web-port=8089, --users=20]
    environment:
      KUBECONFIG: /state/api/kubeconfig-remote
    ports: ["127.0.0.1:${SCHEDLAB_LOCUST_PORT:-8089}:8089"]
    volumes: ["api:/state/api:ro"]
    stop_grace_period: 30s
    depends_on:
      emulator: {condition: service_healthy}
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - |
          import http.client
          page = http.client.HTTPConnection("127.0.0.1:8089")
          page.request("GET", "/")
          assert page.getresponse().status == 200

volumes:
  etcd:
  api:
  ray:
