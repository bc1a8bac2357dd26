"""The server's side of the add-ons, in a folder for each."""

from apiserver.registry.add_ons import autoscaling, coscheduling, kueue, volcano
from apiserver.registry.extension import combined

# Where kinds share a name, as PodGroups do, kubectl takes the plain name to mean the first.
ADD_ONS = combined(autoscaling.EXTENSION, volcano.EXTENSION, kueue.EXTENSION, coscheduling.EXTENSION)
