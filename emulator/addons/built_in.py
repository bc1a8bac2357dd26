"""The add-ons that every cluster has. Each costs nothing until an object needs it."""

from emulator.addons.autoscaling.add_on import AUTOSCALING
from emulator.addons.capacity_scheduling.add_on import CAPACITY_SCHEDULING
from emulator.addons.coscheduling.add_on import COSCHEDULING
from emulator.addons.jobset.add_on import JOBSET
from emulator.addons.koordinator.add_on import KOORDINATOR
from emulator.addons.kuberay.add_on import KUBERAY
from emulator.addons.kueue.add_on import KUEUE
from emulator.addons.lws.add_on import LWS
from emulator.addons.pytorch.add_on import TRAINING_OPERATOR
from emulator.addons.volcano.add_on import VOLCANO
from emulator.scenario.installed import AddOns

# Where kinds share a name, as PodGroups do, kubectl takes the plain name to mean the first.
BUILT_IN = AddOns(
    (
        AUTOSCALING,
        VOLCANO,
        KUEUE,
        COSCHEDULING,
        JOBSET,
        LWS,
        TRAINING_OPERATOR,
        KUBERAY,
        CAPACITY_SCHEDULING,
        KOORDINATOR,
    )
)
