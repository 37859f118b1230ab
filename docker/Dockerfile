# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu  -t tuner:cpu .
#   docker build -f docker/Dockerfile --target cuda -t tuner:cuda .

FROM python:3.11.13-slim-bookworm AS base

FROM base AS source
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
RUN python -m venv /opt/venv
WORKDIR /source
COPY constraints.txt ./

# torch goes in before the source, so that its large layer outlasts changes to the code.
# Versions come from constraints.txt, which hadolint cannot see.
FROM source AS build-cpu
# hadolint ignore=DL3013
RUN pip install --no-cache-dir -c constraints.txt --no-deps \
    --index-url https://download.pytorch.org/whl/cpu torch
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir -c constraints.txt ".[postgres,s3]" "mlflow[auth]"

# torch brings CUDA 13 as pinned wheels, and jax[cuda13] uses the same ones.
FROM source AS build-cuda
# hadolint ignore=DL3013
RUN pip install --no-cache-dir -c constraints.txt torch
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir -c constraints.txt ".[cuda,postgres,s3]" "mlflow[auth]"

FROM base AS runtime
# LightGBM's wheel needs the system's OpenMP.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:$PATH TUNER_WORKSPACE=/data PYTHONUNBUFFERED=1
RUN useradd --create-home --uid 1000 tuner && install -d -o tuner -g tuner /data
COPY docker/ray-node /usr/local/bin/
COPY docker/mlflow-auth.ini /etc/tuner/
USER 1000
WORKDIR /data
EXPOSE 8000
CMD ["tuner", "serve", "--host", "0.0.0.0"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/venv /opt/venv

FROM runtime AS cpu
COPY --from=build-cpu /opt/venv /opt/venv
