"""Plugins, as a user would write them, for the tests to load."""

from schedulers.engines.kube import api

calls = []


class Trace(api.PreEnqueue, api.Filter, api.PostFilter, api.Score, api.Reserve, api.Permit, api.PreBind, api.PostBind):
    """Records each call, and raises or refuses at the extension point that a pod's labels name."""

    def note(self, point, pod):
        calls.append((point, pod.name, self.handle.context.clock.now()))
        if pod.labels.get("error") == point:
            raise api.AttemptError("as told")
        return api.unschedulable("as told") if pod.labels.get("refuse") == point else None

    def pre_enqueue(self, pod):
        return self.note("PreEnqueue", pod)

    def pre_filter(self, cycle):
        return self.note("PreFilter", cycle.pod)

    def filter(self, cycle, node):
        return self.note("Filter", cycle.pod)

    def post_filter(self, cycle, diagnosis):
        self.note("PostFilter", cycle.pod)

    def pre_score(self, cycle, nodes):
        return self.note("PreScore", cycle.pod)

    def score(self, cycle, node):
        self.note("Score", cycle.pod)
        return int(cycle.pod.labels.get("score", 0))

    def reserve(self, cycle, node):
        return self.note("Reserve", cycle.pod)

    def unreserve(self, cycle, node):
        self.note("Unreserve", cycle.pod)

    def permit(self, cycle, node):
        return self.note("Permit", cycle.pod)

    async def pre_bind(self, cycle, node):
        await self.handle.context.clock.sleep(float(cycle.pod.labels.get("prepare", 0)))
        return self.note("PreBind", cycle.pod)

    def post_bind(self, cycle, node):
        self.note("PostBind", cycle.pod)


class Attempts(api.PreScore, api.PreFilter):
    """Records each attempt. It rejects no pod, so its queueing hints play no part."""

    def pre_filter(self, cycle):
        calls.append(("attempt", cycle.pod.name, self.handle.context.clock.now()))

    def pre_score(self, cycle, nodes):
        calls.append(("scored", cycle.pod.name, [node.name for node in nodes]))


class Cacheable(api.Filter):
    """Records each node that it is asked about, and declares that its answer depends only on the Node."""

    reads = api.Reads.NODE

    def filter(self, cycle, node):
        calls.append(node.name)


class LastFirst(api.QueueSort):
    def sort_key(self, pod, queued_at):
        return (-int(pod.name[1:]),)
