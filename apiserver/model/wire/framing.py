"""The routes and framing that the emulator's own clients use beside the standard API."""

from msgspec import Raw, Struct, msgpack

from apiserver.model.change import ChangeType

MSGPACK = "application/msgpack"
TOOK_EFFECT = "Schedlab-Took-Effect"  # a header of the answer to a batch: the emulated time at which it took effect
MAY_WAIT = "mayWait"  # an option of routine samples, which a relay gathers for a moment
MAX_BODY_BYTES = 3 * 2**20

BATCH = "/schedlab/v1/batch"
WATCH = "/schedlab/v1/watch"
SAMPLES = "/schedlab/v1/samples"
CALLS = "/schedlab/v1/calls"  # frames in both directions: the batches and samples of a relay's clients, and the answers
CLOCK = "/schedlab/v1/clock"
DASHBOARD = "/dashboard"
PLAN = "/schedlab/v1/plan"
FIGURES = "/schedlab/v1/figures"
RESULT = "/schedlab/v1/result"
PROGRESS = "/schedlab/v1/progress"

# A relay asks for a watch in two parts. The past ends at once, and its header gives the version that it leads to.
PART, PAST, FUTURE = "part", "past", "future"
VERSION = "Schedlab-Version"

LENGTH_BYTES = 4  # a watch is a stream of frames: a length, then that much msgpack


class WatchEvent(Struct, array_like=True, gc=False):
    """One change in a msgpack watch, with its object still encoded."""

    type: ChangeType
    key: str
    version: int
    time: float
    object: Raw


def join(encoded: list[bytes]) -> bytes:
    """Return a msgpack array of values that are already encoded."""
    return msgpack.encode([Raw(item) for item in encoded])
