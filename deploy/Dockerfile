# From the repository's root:
#   docker build --file deploy/Dockerfile --target cpu --tag isowarp:cpu .
#   docker build --file deploy/Dockerfile --target cuda --tag isowarp:cuda .

FROM python:3.11-slim-bookworm AS source
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY platform platform
COPY workers workers
COPY frontend frontend
RUN python -m venv /opt/isowarp

FROM source AS built-cpu
RUN /opt/isowarp/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgresql,redis,oidc]"

# JAX's wheels bring the CUDA libraries, and NVIDIA's container toolkit brings the host's driver.
FROM source AS built-cuda
RUN /opt/isowarp/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgresql,redis,oidc,cuda]"

FROM python:3.11-slim-bookworm AS system
# Reports need these fonts for names in scripts such as Chinese and Arabic. Debian keeps only their current version.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1500 --user-group --no-create-home --home-dir /data isowarp \
    && install --directory --owner isowarp --group isowarp --mode 700 /data /backups
ENV PATH=/opt/isowarp/bin:$PATH ISOWARP_DATA=/data ISOWARP_LOG_FORMAT=json PYTHONUNBUFFERED=1
USER 1500:1500
WORKDIR /data
EXPOSE 8000 11112
ENTRYPOINT ["isowarp"]
CMD ["serve", "--host", "0.0.0.0"]

FROM system AS cuda
COPY --from=built-cuda /opt/isowarp /opt/isowarp
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM system AS cpu
COPY --from=built-cpu /opt/isowarp /opt/isowarp
