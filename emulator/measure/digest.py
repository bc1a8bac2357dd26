"""One hash of every pod's transitions: two runs with the same digest did the same."""

from hashlib import blake2b

from apiserver.model.objects import Obj
from emulator.measure.meter import Meter, PodLife
from emulator.measure.plan import Plan


class DigestMeter(Meter):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._hash = blake2b(digest_size=16)

    def created(self, life: PodLife, now: float) -> None:
        pod = life.pod
        self._hash.update(f"{now:.6f} {pod.namespace}/{pod.name} {pod.node} {pod.phase} {pod.reason}\n".encode())

    bound = started = ended = created

    def figures(self, end: float) -> Obj:
        return {"digest": self._hash.hexdigest()}
