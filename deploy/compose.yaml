# Isowarp on one host, with PostgreSQL, Redis and TLS. It reads .env beside it; docs/deployment.md has the steps.
name: isowarp

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  ulimits: { core: 0 } # A core dump would hold patients' data.
  logging:
    driver: local

x-settings: &settings
  ISOWARP_DATABASE_URL: postgres://isowarp:${DATABASE_PASSWORD:?set it in .env}@database/isowarp
  ISOWARP_BROKER_URL: redis://:${BROKER_PASSWORD:?set it in .env}@broker:6379/0
  ISOWARP_HOSTS: ${ISOWARP_HOSTS:?set it in .env}
  ISOWARP_HTTPS: "1"
  ISOWARP_PROXIES: ${FRONT_NETWORK:-172.30.250.0/28}

x-isowarp: &isowarp
  <<: *service
  image: isowarp:cpu
  pull_policy: never
  env_file: .env
  environment: *settings
  volumes: ["data:/data"]
  networks: [back, outside]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  depends_on:
    database: { condition: service_healthy }
    broker: { condition: service_healthy }

services:
  proxy:
    <<: *service
    image: nginx:1.28
    ports: ["80:80", "443:443"]
    networks: [front]
    volumes:
      - ./nginx/isowarp.conf:/etc/nginx/conf.d/default.conf:ro
      - ./nginx/upstream-compose.conf:/etc/nginx/conf.d/upstream.conf:ro
      - ./tls:/etc/isowarp/tls:ro
    depends_on:
      # nginx looks the name up once, so it follows a web container that is replaced.
      web: { condition: service_healthy, restart: true }

  web:
    <<: *isowarp
    build: { context: .., dockerfile: deploy/Dockerfile, target: cpu }
    command: [serve, --host, 0.0.0.0, --no-workers]
    # On `front` alone does it share a network with the proxy, so that is where the proxy's requests come from.
    networks: [front, back]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 5m

  worker:
    <<: *isowarp
    command: [worker]
    cpu_shares: 128 # Pages come first when the processors are busy.

  receiver:
    <<: *isowarp
    profiles: [dicom]
    command: [receive, --host, 0.0.0.0]
    ports: ["0.0.0.0:11112:11112"]

  backup:
    <<: *isowarp
    profiles: [backup]
    restart: "no"
    command: [backup, /backups, --keep, "7"]
    volumes: ["data:/data", "${BACKUP_FOLDER:-/var/backups/isowarp}:/backups"]

  database:
    <<: *service
    image: postgres:15
    environment:
      POSTGRES_USER: isowarp
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --data-checksums
    # Its log would otherwise quote failed statements and their rows, which can hold a patient's name.
    command: [postgres, -c, max_connections=200, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    shm_size: 256mb
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [back]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, isowarp]
      interval: 5s
      start_period: 1m

  broker:
    <<: *service
    image: redis:7.0
    # The database holds every job, so the broker need keep nothing.
    command: [redis-server, --save, "", --requirepass, "${BROKER_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:?set it in .env}
    networks: [back]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

networks:
  front:
    ipam:
      config: [{ subnet: "${FRONT_NETWORK:-172.30.250.0/28}" }]
  back:
    internal: true
  outside: # To DICOM systems and the mail server.

volumes:
  data:
  database:
