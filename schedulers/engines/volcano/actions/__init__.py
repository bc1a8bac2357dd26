"""The actions, by name. A session runs the actions that its configuration lists, in order."""

from collections.abc import Callable

from schedulers.engines.volcano.actions.allocate import allocate, backfill
from schedulers.engines.volcano.actions.enqueue import enqueue
from schedulers.engines.volcano.actions.preempt import preempt
from schedulers.engines.volcano.actions.reclaim import reclaim
from schedulers.engines.volcano.session import Session

BY_NAME: dict[str, Callable[[Session], None]] = {
    action.__name__: action for action in (enqueue, allocate, preempt, reclaim, backfill)
}
