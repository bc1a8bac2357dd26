# One image for the API server, Ray's nodes, the emulator and Locust.
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY apiserver apiserver
COPY kubelet kubelet
COPY schedulers schedulers
COPY emulator emulator
RUN python -m venv /opt/venv
RUN /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt '.[loadtest]'

FROM python:3.11-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home schedlab \
    && install -d -o schedlab -g schedlab /state/etcd /state/api /state/ray
COPY --from=build /opt/venv /opt/venv
COPY --chown=10001:10001 loadtest /app/loadtest
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /app
CMD ["schedlab", "--help"]
