"""The domains whose label keys, annotation keys and resource names belong to Kubernetes and the systems around it."""

from apiserver.model.kinds import Kinds

_DOMAINS = """
    kubernetes.io k8s.io x-k8s.io schedlab yunikorn.apache.org yarn.io nvidia.com amd.com intel.com
    eks.amazonaws.com vpc.amazonaws.com aws.amazon.com csi.aws.com k8s.aws eksctl.io cloud.google.com google.com gke.io
    kubernetes.azure.com karpenter.azure.com csi.azure.com alibabacloud.com doks.digitalocean.com
    hami.io koordinator.sh
"""


def domain_pattern(installed: Kinds) -> str:
    """Return a regular expression for these domains, those of the installed add-ons, and the domains below them."""
    of_add_ons = {".".join(kind.group.split(".")[-2:]) for kind in installed.values() if kind.definition}
    domains = "|".join(sorted({*_DOMAINS.split(), *of_add_ons})).replace(".", r"\.")
    return rf"(?:[a-z0-9-]+\.)*(?:{domains})"
