"""Resource claims are not emulated. This is upstream's plugin as a pod without claims meets it."""

from schedulers.engines.kube.api import Cycle, Diagnosis, Nomination, PostFilter
from schedulers.engines.kube.plugins import BUILT_IN

_NO_CLAIMS = Nomination(None, "no new claims to deallocate")


class DynamicResources(PostFilter):
    arguments = ("filterTimeout",)

    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination:
        if diagnosis.at_pre_filter and diagnosis.refusals[0].plugin in BUILT_IN and not len(diagnosis.resolvable):
            return Nomination(None, "not found", final=True)  # its own PreFilter never ran, so it finds no notes
        return _NO_CLAIMS
