"""The message by which a live run tells its API server which faults to act out."""

from msgspec import Struct

from apiserver.client.transports.link import HEALTHY, Condition

ROUTE = "/schedlab/v1/orders"


class ServerFaults(Struct):
    """The current faults of the API server and its store, and whether to drop watches or compact now."""

    server: Condition = HEALTHY
    store: Condition = HEALTHY
    drop_watches: bool = False
    compact: bool = False
