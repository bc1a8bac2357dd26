"""Upstream's DynamicResources plugin, as it behaves for a pod without resource claims."""

from apiserver.model.input.fields import Field
from schedulers.engines.kube.api import Cycle, Diagnosis, Handle, Nomination, PostFilter
from schedulers.engines.kube.plugins import BUILT_IN

_NO_CLAIMS = Nomination(None, "no new claims to deallocate")


class DynamicResources(PostFilter):
    """Adds upstream's words to a FailedScheduling message. Resource claims are not emulated."""

    arguments = ("filterTimeout",)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        if args["filterTimeout"].text("").startswith("-"):
            args["filterTimeout"].fail("must not be negative")

    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination:
        if diagnosis.at_pre_filter and diagnosis.refusals[0].plugin in BUILT_IN and not len(diagnosis.resolvable):
            # Upstream's PreFilter of this plugin has not run, so its PostFilter finds no state.
            return Nomination(None, "not found", final=True)
        return _NO_CLAIMS
