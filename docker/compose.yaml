# A service for a team. From the repository's root:
#   docker/make-env
#   docker compose -f docker/compose.yaml up --build --detach
name: tuner

x-tuner: &tuner
  build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ray-environment: &ray-environment
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run docker/make-env}

x-ray-node: &ray-node
  <<: *tuner
  environment: *ray-environment
  shm_size: ${RAY_SHM_SIZE:-4gb}  # Ray's object store
  networks: [cluster]

x-worker: &worker
  <<: *ray-node
  command: [ray-node, "--address=ray-head:6379"]
  depends_on:
    ray-head: {condition: service_healthy}
  healthcheck: &ray-check
    test: [CMD, ray, health-check, "--address=ray-head:6379"]
    interval: 30s
    timeout: 20s
    start_period: 2m

services:
  service:
    <<: *ray-node
    command:
      - ray-node
      - --address=ray-head:6379
      - --num-cpus=0
      - --
      - tuner
      - serve
      - --host=0.0.0.0
      - --port=8000
      - --workspace=/data
      - --concurrency=${TUNER_CONCURRENCY:-1}
      - --ray-address=ray-head:6379
      - --wait-for-nodes=2m
      - --tracking-uri=http://mlflow:5000
      - --mlflow-url=http://${PUBLIC_HOST:-localhost}:5000
    environment:
      <<: *ray-environment
      TUNER_TOKEN: ${TUNER_TOKEN:?run docker/make-env}
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?run docker/make-env}
    ports: ["${PUBLISH_ON:-127.0.0.1}:8000:8000"]
    volumes: ["workspace:/data"]
    networks: [cluster, front]
    stop_grace_period: 30s
    depends_on:
      ray-head: {condition: service_healthy}
      mlflow: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/health').raise_for_status()"]
      interval: 30s
      start_period: 2m

  ray-head:
    <<: *ray-node
    command: [ray-node, --head, --port=6379, --num-cpus=0, --include-dashboard=false]
    healthcheck: *ray-check

  worker:
    <<: *worker
    deploy:
      replicas: ${WORKERS:-1}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  mlflow:
    <<: *tuner
    # Under gunicorn MLflow serves only its Flask routes. The assistant, whose tools run shell
    # commands, is not among them.
    command:
      - mlflow
      - server
      - --app-name=basic-auth
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --gunicorn-opts=--threads=8 --timeout=300
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres:5432/mlflow
      - --artifacts-destination=/data/artifacts
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?run docker/make-env}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?run docker/make-env}
      MLFLOW_AUTH_CONFIG_PATH: /etc/tuner/mlflow-auth.ini
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?run docker/make-env}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:*,localhost:*,${PUBLIC_HOST:-localhost}:5000,${MLFLOW_HOSTS:-localhost}
      # MLflow counts even its own page as another site, unless that is on localhost.
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS: http://${PUBLIC_HOST:-localhost}:5000,${MLFLOW_ORIGINS:-http://localhost}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_ENABLE_AI_GATEWAY: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
    ports: ["${PUBLISH_ON:-127.0.0.1}:5000:5000"]
    working_dir: /data  # where MLflow keeps its users
    volumes: ["mlflow:/data"]
    networks: [database, front]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"]
      interval: 30s
      start_period: 2m

  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/make-env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=mlflow]
      interval: 10s
      start_period: 1m

networks:
  front:
  cluster:
  database: {internal: true}

volumes:
  workspace:
  mlflow:
  postgres:
