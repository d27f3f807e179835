# An API, any number of workers, PostgreSQL and an S3 store. docs/deployment.md shows how to start it.
name: genscore

x-settings: &settings
  GENSCORE_DATABASE_URL: postgresql://genscore:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres/genscore
  GENSCORE_STORAGE_URL: s3://genscore
  GENSCORE_KEEP_FILES_DAYS: ${GENSCORE_KEEP_FILES_DAYS:-}
  GENSCORE_MLFLOW_URL: ${GENSCORE_MLFLOW_URL:-}
  GENSCORE_MLFLOW_SECRET: ${GENSCORE_MLFLOW_SECRET:-}
  GENSCORE_MLFLOW_TOKEN: ${GENSCORE_MLFLOW_TOKEN:-}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: genscore
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see docs/deployment.md}

x-genscore: &genscore
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  api:
    <<: *genscore
    environment:
      <<: *settings
      GENSCORE_TOKENS: ${GENSCORE_TOKENS:?see docs/deployment.md}
      GENSCORE_SLOTS: 0
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]

  worker:
    <<: *genscore
    command: [worker]
    environment:
      <<: *settings
      # Replicas share this machine, and none knows of the others, so each is told its part.
      GENSCORE_SLOTS: ${GENSCORE_SLOTS:-1}
      GENSCORE_JOB_MEMORY_MB: ${GENSCORE_JOB_MEMORY_MB:-4096}
    healthcheck: {disable: true}  # a worker has no port; the API's genscore_slots metric counts the live ones
    deploy: {replicas: 2}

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

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -s3 -dir=/data -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment:
      AWS_ACCESS_KEY_ID: genscore
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see docs/deployment.md}
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://s3:8333/healthz"]
      interval: 5s
      start_period: 60s

volumes:
  postgres:
  s3:
