"""Upstream's own programs, for tests that skip where one is missing: kube-apiserver, kube-scheduler and kubectl."""

import subprocess

from loadtest import upstream
from tests.support.needs import program


def kube_apiserver(*arguments, **options):
    for name in ("etcd", "kube-apiserver"):
        program(name)
    return upstream.kube_apiserver(*arguments, **options)


def kube_scheduler(*arguments, **options):
    program("kube-scheduler")
    return upstream.kube_scheduler(*arguments, **options)


def kubectl_command(kubeconfig, *arguments):
    """Its cache is kept beside the kubeconfig, and not in the home folder."""
    cache = kubeconfig.parent / "kubectl-cache"
    return [program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={cache}", *map(str, arguments)]


def kubectl(kubeconfig, *arguments, stdin=None):
    """The finished process, whatever its exit code."""
    command = kubectl_command(kubeconfig, *arguments)
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
