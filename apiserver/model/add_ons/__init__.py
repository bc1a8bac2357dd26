"""Kinds from outside Kubernetes 1.34 that are served without their CustomResourceDefinitions, a file per project."""

from apiserver.model.add_ons import gangs, volcano

# Where kinds share a name, as PodGroups do, the plain name means the first.
BUNDLED = (
    *volcano.DEFINITIONS,
    *gangs.DEFINITIONS,
)
