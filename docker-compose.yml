# cp .env.example .env, fill in the passwords, mkdir inbox config, docker compose up -d

x-no-telemetry: &no-telemetry
  DO_NOT_TRACK: "1"
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

x-client: &client
  <<: *no-telemetry
  NIGHTSCORE_DATABASE_URL: postgresql://nightscore:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/nightscore
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: nightscore:${PREFECT_PASSWORD:?set it in .env}
  PREFECT_WORKER_WEBSERVER_HOST: 127.0.0.1
  PREFECT_WORKER_WEBSERVER_PORT: "8080"

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-app: &app
  <<: *image
  env_file: .env
  environment: *client
  depends_on:
    setup: {condition: service_completed_successfully}

x-healthcheck: &healthcheck
  interval: 15s
  timeout: 10s
  retries: 5
  start_period: 2m

x-worker: &worker
  <<: *app
  stop_grace_period: 1m
  healthcheck:
    <<: *healthcheck
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]

services:
  postgres:
    image: postgres:18
    user: postgres
    # The details of an error, and its statement, may quote a review.
    command:
      - postgres
      - --log_error_verbosity=terse
      - --log_min_error_statement=panic
      - --shared_buffers=256MB
      - --max_wal_size=4GB
    environment:
      POSTGRES_USER: nightscore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      <<: *healthcheck
      # Over TCP, because the image first starts a temporary server on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=nightscore]

  # Stores only schedules and run history, in SQLite. All application state is in Postgres.
  prefect:
    <<: *image
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      <<: *no-telemetry
      PREFECT_SERVER_API_AUTH_STRING: nightscore:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:${PREFECT_PORT:-4200}
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/prefect/ui
    ports: ["127.0.0.1:${PREFECT_PORT:-4200}:4200"]
    volumes: ["prefect:/data"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]

  setup:
    <<: *app
    command: [nightscore, setup]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      prefect: {condition: service_healthy}

  cpu-worker:
    <<: *worker
    command: [prefect, worker, start, --pool, nightscore-cpu, --type, process, --with-healthcheck]
    environment:
      <<: *client
      NIGHTSCORE_CONFIG_DIRECTORY: /data/config
    volumes:
      - worker:/data
      - ${INBOX:-./inbox}:/data/inbox:ro
      # A directory, because Docker would create a missing expectations.yml or topics.yml as one.
      - ${CONFIG:-./config}:/data/config:ro

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: ., args: {EXTRAS: "[gpu]"}}
    command: [prefect, worker, start, --pool, nightscore-gpu, --type, process, --with-healthcheck]
    environment:
      <<: *client
      # A broken driver is then a failed run, not a silent fallback to the CPU.
      NIGHTSCORE_DEVICE: gpu
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  dashboard:
    <<: *app
    command: [nightscore, dashboard, --host, 0.0.0.0, --port, "8501"]
    environment:
      <<: *client
      NIGHTSCORE_DASHBOARD_PASSWORD: ${NIGHTSCORE_DASHBOARD_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8501}:8501"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health')"]

volumes:
  postgres:
  prefect:
  worker:
