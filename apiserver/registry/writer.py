"""Routes each write to its verb, past the webhooks if any match, and collects the changes that it makes."""

from collections.abc import Callable, Collection, Container
from functools import partial
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from apiserver.client.context import LOG
from apiserver.model import errors, fast_paths
from apiserver.model.change import Change
from apiserver.model.kinds import NOT_DURABLE, PODS, RESOURCE_QUOTAS, is_durable
from apiserver.model.requests import OwnRequest, Reply, Request
from apiserver.model.transaction import Verdict
from apiserver.registry.admission.quota import charge_quotas
from apiserver.registry.commit import commits
from apiserver.registry.commit.commit_reviews import CommitReview
from apiserver.registry.commit.commits import Commit
from apiserver.registry.fast.own_requests import OwnRequests
from apiserver.registry.fast.validation_cache import ValidationCache
from apiserver.registry.refusals import REFUSALS, refusal
from apiserver.registry.write.eviction import evict
from apiserver.registry.write.resends import earlier_outcome
from apiserver.registry.write.reviews import Review
from apiserver.registry.write.verbs import SUCCESS, Verbs, is_dry_run

ACTIONS = ("binding", "eviction")  # the subresources that are created, and cannot be read or updated
DELETES = ("delete", "deletecollection")

_CREATED = SUCCESS | {"code": 201}
_MOST_REVIEWS = 5  # of one write, if others keep changing its object while the webhooks are called


class Accepted(Struct):
    """The writes that have been accepted since the last group went to the store."""

    changes: list[Change] = []
    units: list[list[Change]] = []  # the durable changes of each request, which the store writes atomically
    commits: list[Commit] = []


class Writer:
    """Performs writes on one Head. The registry makes a new Writer each time it reads the store."""

    def __init__(self, verbs: Verbs, unread_reasons: Container[str]) -> None:
        self.head, self._verbs = verbs.head, verbs
        self.accepted = Accepted()
        self._write_object = verbs.write
        self._serve_own: Callable[[Request], Reply] = self._dispatch
        if fast_paths.are_on():
            self._write_object = ValidationCache(verbs).write
            self._serve_own = OwnRequests(verbs, self._dispatch, unread_reasons).serve

    def write(self, request: Request, perform: Callable[[Request], Reply] | None = None) -> Reply:
        """Perform a write without calling webhooks. All that it changes is one atomic unit."""
        head, is_own = self.head, type(request) is OwnRequest
        perform = perform or (self._serve_own if is_own else self._dispatch)
        try:
            if request.options or (not is_own and (request.verb in DELETES or request.subresource == "eviction")):
                head.dry_run = is_dry_run(request)
            reply = (request.resent and earlier_outcome(head, request)) or perform(request)
        except REFUSALS as error:
            reply = refusal(request, error)
            LOG.info("%.6f apiserver: refused to %s %s: %s", head.clock.now(), request.verb, request.resource, error)
        head.dry_run = False
        if unit := head.accepted:
            if head.tables[RESOURCE_QUOTAS] and not head.full:
                charge_quotas(head)
            head.accepted = []
            self.accepted.changes.extend(unit)
            if len(unit) > 1 or unit[0].resource in NOT_DURABLE:
                unit = [change for change in unit if is_durable(change.resource)]
            self.accepted.units.append(unit)
        return reply

    async def write_reviewed(self, request: Request, uids: Random, is_lost: Callable[[], bool]) -> Reply | None:
        """Perform a write once its webhooks have answered. Return None if the store was lost in the meantime."""
        if request.verb == "commit":
            return await self._commit_reviewed(request, uids, is_lost)
        for _ in range(_MOST_REVIEWS):
            try:
                review = Review(self._verbs, uids, self.head.kind_for(request), request)
                draft = await review.run()
            except REFUSALS as error:
                return refusal(request, error)
            if is_lost():
                return None
            if draft is None or draft.is_current(self.head):
                reply = self.write(request, (lambda _: self._verbs.store(draft)) if draft else None)  # noqa: B023
                return Reply(reply.code, reply.body, reply.warnings + review.warnings)
        return refusal(request, errors.conflict(request.resource, request.name, "the object keeps being modified"))

    def _dispatch(self, request: Request) -> Reply:
        if request.verb == "commit" and request.transaction:
            return self._commit(request)
        kind = self.head.kind_for(request)
        match request.verb, request.subresource:
            case "create", "":
                return self._write_object(kind, self._verbs.rewritten(request))
            case "patch" | "update", subresource if subresource not in ACTIONS:
                return self._write_object(kind, request)
            case "delete", "":
                return self._verbs.delete(kind, request)
            case "deletecollection", "":
                return self._verbs.delete_collection(kind, request)
            case "create", "binding":
                return self._bind(request)
            case "create", "eviction":
                evict(self.head, self._verbs.strategies[PODS], request)
                return Reply(201, _CREATED)
        raise errors.not_allowed()

    def _commit(self, request: Request, refused: Collection[str] = ()) -> Reply:
        assert request.transaction
        commit = commits.commit(self.head, request.transaction, request.resent, refused)
        if commit is None:
            return Reply(200, commits.earlier_answers(self.head, request.transaction))
        self.accepted.commits.append(commit)
        return Reply(200, commit.answers())

    def _bind(self, request: Request) -> Reply:
        commit = commits.plain_binding(self.head, request)
        if not self.head.dry_run:
            self.accepted.commits.append(commit)
        if commit.verdicts != [Verdict.BOUND]:
            raise commits.binding_refusal(self.head, request, *commit.devices.values())
        return Reply(201, _CREATED)

    async def _commit_reviewed(self, request: Request, uids: Random, is_lost: Callable[[], bool]) -> Reply | None:
        if self.head.full or not request.transaction:
            return self.write(request)
        review = CommitReview(request.transaction, partial(Review, self._verbs, uids, self.head.kinds[PODS]))
        await review.run()
        if is_lost():
            return None
        for event in review.events(self.head):
            self.write(event)
        reviewed = replace(request, transaction=review.transaction)
        return review.reply(self.write(reviewed, partial(self._commit, refused=review.refused)))
