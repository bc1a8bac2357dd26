#!/usr/bin/env bash
# Gets the real programs that the tests run against, into the folder given. It never uses sudo.
# What it cannot get is no error here: the tests that need it skip, and fail when CI=true.
set -uo pipefail
tools=$1
export PATH="$tools/bin:$PATH"

has() { command -v "$1" >/dev/null; }

from_conda() {
    local conda verb=create
    conda=$(command -v micromamba || command -v conda) || return 1
    [ -d "$tools/conda-meta" ] && verb=install
    "$conda" "$verb" --yes --quiet --prefix "$tools" --override-channels --channel conda-forge "$@"
}

from_apt() {
    [ "$(id -u)" = 0 ] && has apt-get && apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

has etcd || from_conda etcd || from_apt etcd-server || echo "could not get etcd" >&2
# The tests compare with this very version, so a kubectl or kube-scheduler on PATH will not do.
[ -x "$tools/bin/kube-scheduler" ] || from_conda kubernetes-client=1.34.3 kubernetes-server=1.34.3 ||
    echo "could not get Kubernetes 1.34.3: that takes micromamba or conda" >&2
[ -x "$tools/bin/docker-compose" ] || from_conda docker-compose || echo "could not get docker-compose" >&2
# Helm 4 applies on the server's side and Helm 3 on the client's. One package holds both, so each has its own prefix.
for version in 3.19.0 4.2.0; do
    helm=helm${version%%.*}
    [ -x "$tools/bin/$helm" ] || { tools=$tools/$helm from_conda "kubernetes-helm=$version" &&
        ln -sf "../$helm/bin/helm" "$tools/bin/$helm"; } || echo "could not get Helm $version" >&2
done
has chromium || from_apt chromium || echo "could not get Chromium" >&2
