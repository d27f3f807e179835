# An API, any number of workers, PostgreSQL and a shared folder. docs/deployment.md shows how to start it.
name: genscore

x-settings: &settings
  GENSCORE_DATABASE_URL: postgresql://genscore:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres/genscore
  GENSCORE_STORAGE_URL: file:///store
  GENSCORE_MAX_UPLOAD_MB: ${GENSCORE_MAX_UPLOAD_MB:-}
  GENSCORE_MAX_QUEUED: ${GENSCORE_MAX_QUEUED:-}
  GENSCORE_JOB_SECONDS: ${GENSCORE_JOB_SECONDS:-}
  GENSCORE_SHARD_SECONDS: ${GENSCORE_SHARD_SECONDS:-}
  GENSCORE_KEEP_FILES_DAYS: ${GENSCORE_KEEP_FILES_DAYS:-}
  GENSCORE_KEEP_EVALUATIONS_DAYS: ${GENSCORE_KEEP_EVALUATIONS_DAYS:-}
  GENSCORE_PROJECT_MB: ${GENSCORE_PROJECT_MB:-}
  GENSCORE_WITHOUT_GUARDS: ${GENSCORE_WITHOUT_GUARDS:-}
  GENSCORE_MLFLOW_URL: ${GENSCORE_MLFLOW_URL:-}
  GENSCORE_MLFLOW_SECRET: ${GENSCORE_MLFLOW_SECRET:-}
  GENSCORE_MLFLOW_TOKEN: ${GENSCORE_MLFLOW_TOKEN:-}
  GENSCORE_MLFLOW_PROJECT: ${GENSCORE_MLFLOW_PROJECT:-}

x-worker-settings: &worker-settings
  <<: *settings
  # Replicas share this machine, and none knows of the others, so each is told its part.
  GENSCORE_SLOTS: ${GENSCORE_SLOTS:-1}
  GENSCORE_JOB_MEMORY_MB: ${GENSCORE_JOB_MEMORY_MB:-4096}

x-genscore: &genscore
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["store:/store"]
  depends_on: &prepared
    postgres: {condition: service_healthy}
    store: {condition: service_completed_successfully}

services:
  api:
    <<: *genscore
    environment:
      <<: *settings
      GENSCORE_TOKENS: ${GENSCORE_TOKENS:?see docs/deployment.md}
      GENSCORE_SLOTS: 0
      # Workers need no key: a verdict is signed when it is read.
      GENSCORE_SIGNING_KEY: ${GENSCORE_SIGNING_KEY:+/keys/signing-key.pem}
    volumes: ["store:/store", "keys:/keys:ro"]
    depends_on:
      <<: *prepared
      signing-key: {condition: service_completed_successfully}
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]

  worker:
    <<: *genscore
    command: [worker]
    environment: *worker-settings
    healthcheck: {disable: true}  # a worker has no port; the API's genscore_slots metric counts the live ones
    deploy: {replicas: 2}

  gpu-worker:
    <<: *genscore
    profiles: [gpu]
    build: {context: ., args: {DEVICE: cuda}}
    command: [worker]
    environment:
      <<: *worker-settings
      GENSCORE_DEVICE: cuda
    healthcheck: {disable: true}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu, compute, utility]}]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: genscore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=genscore]
      interval: 5s
      start_period: 60s

  # Prepares the shared folder, and ends. genscore 1.0.0 kept its files in SeaweedFS, so any found there are copied.
  store:
    image: chrislusf/seaweedfs:4.18
    network_mode: none
    entrypoint: [sh, -c, "sh /import-seaweedfs.sh /data /store && chown 10001 /store"]
    volumes: ["s3:/data", "store:/store", "./docker/import-seaweedfs.sh:/import-seaweedfs.sh:ro"]

  # Copies the key for the API's user, and ends. A mounted file keeps its owner on the host, who alone should read it.
  signing-key:
    build: .
    user: root
    network_mode: none
    entrypoint: [install, --owner=10001, --mode=400, /run/secrets/signing-key, /keys/signing-key.pem]
    healthcheck: {disable: true}
    secrets: [signing-key]
    volumes: ["keys:/keys"]

secrets:
  signing-key:
    file: ${GENSCORE_SIGNING_KEY:-/dev/null}

volumes:
  postgres:
  store:
  keys:
  s3:
