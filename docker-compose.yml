# A lab server: fill in .env (see .env.example), then `docker compose up --detach --build`.
name: decoct

x-decoct: &decoct
  build: .
  restart: unless-stopped
  init: true
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    storage: {condition: service_healthy}

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: decoct
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}

x-addresses: &addresses
  <<: *s3-credentials
  AWS_ENDPOINT_URL: http://storage:8333
  DECOCT_DATABASE_URL: postgresql://decoct:${POSTGRES_PASSWORD:?set it in .env}@postgres/decoct
  DECOCT_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis
  DECOCT_STORAGE_URL: s3://decoct
  DECOCT_LOG_FORMAT: json

x-often: &often
  interval: 5s
  timeout: 6s
  retries: 12
  start_period: 30s

services:
  api:
    <<: *decoct
    command: [api, --host, 0.0.0.0]
    environment: &api-environment
      <<: *addresses
      DECOCT_ADMIN_TOKEN: ${DECOCT_ADMIN_TOKEN:?set it in .env}
      DECOCT_CACHE_GIGABYTES: ${DECOCT_CACHE_GIGABYTES:-}
      DECOCT_CHECKPOINT_DAYS: ${DECOCT_CHECKPOINT_DAYS:-}
    ports: ["127.0.0.1:${DECOCT_PORT:-8000}:8000"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]

  tls: # a second API, for the network: docker compose --profile tls up
    <<: *decoct
    profiles: [tls]
    command: [api, --host, 0.0.0.0, --port, "8443", --tls-certificate, /tls/certificate.pem, --tls-key, /tls/key.pem]
    environment: *api-environment
    volumes: ["${DECOCT_TLS:-./tls}:/tls:ro"]
    ports: ["${DECOCT_TLS_PORT:-8443}:8443"]

  worker:
    <<: *decoct
    command: [worker]
    environment:
      <<: *addresses
      DECOCT_DATA: /data
      DECOCT_COMPILE_ON_GPU: ${DECOCT_COMPILE_ON_GPU:-0}
    volumes:
      - worker:/var/lib/decoct
      - ${DECOCT_DATA:-data}:/data:ro
    stop_grace_period: 40s # time for a checkpoint
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: decoct
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host=127.0.0.1, --username=decoct]

  redis: # holds only wake-ups, so it keeps nothing
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *often
      test: [CMD-SHELL, redis-cli ping | grep PONG]

  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # The filer asks for no credentials, so only S3 listens beyond the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-credentials
    volumes: ["storage:/data"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

volumes:
  data:
  postgres:
  storage:
  worker:
