"""Tracks which placed pods are in which topology domain, for inter-pod affinity and topology spread."""

from collections.abc import Callable, Iterable, Iterator

from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import PodTerm
from apiserver.model.objects import EMPTY, Labels
from apiserver.model.values.selectors import matches

Domains = dict[str, dict[str, Pod]]  # pods by domain, then by UID
_IndexLabel = tuple[str, str] | None


class _TermIndex:
    """Terms, indexed by one label that each requires, so that a pod is compared only with terms that may match."""

    def __init__(self) -> None:
        self.by_label: dict[_IndexLabel, dict[PodTerm, Domains]] = {}

    def get(self, term: PodTerm) -> Domains | None:
        return self.by_label.get(_index_label(term), {}).get(term)

    def open(self, term: PodTerm) -> Domains:
        return self.by_label.setdefault(_index_label(term), {}).setdefault(term, {})

    def candidates(self, pod: Pod) -> list[tuple[PodTerm, Domains]]:
        labels = (None, *pod.labels.items())
        return [item for label in labels for item in self.by_label.get(label, {}).items()]

    def drop(self, term: PodTerm, domain: str | None, uid: str) -> None:
        domains = self.get(term)
        if domains is None or domain not in domains or not domains[domain].pop(uid, None):
            return
        if not domains[domain]:
            del domains[domain]
        if not domains:
            terms = self.by_label[_index_label(term)]
            del terms[term]
            if not terms:
                del self.by_label[_index_label(term)]


class PodTopologyIndex:
    """The placed pods that each term selects, by domain.

    A term is tracked from its first query until its last pod has gone.
    """

    def __init__(self, backlog: Callable[[], Iterable[tuple[Pod, Labels]]] | None = None) -> None:
        """`backlog` lists all placed pods, and lets counting start late.

        Until `is_counting` turns true, the caller then has to add only the pods that have anti-affinity.
        """
        self.is_counting, self._backlog = backlog is None, backlog
        self.namespaces: dict[str, Labels] = {}
        self.relabellings = 0  # how many times a namespace's labels have been set
        self._placed: dict[str, tuple[Pod, Labels]] = {}
        self._selected = _TermIndex()  # the pods that each term selects
        self._repelling = _TermIndex()  # the pods that carry each anti-affinity term

    def label_namespace(self, name: str, labels: Labels) -> None:
        self.namespaces[name] = labels
        self.relabellings += 1
        self._selected = _TermIndex()

    def add(self, pod: Pod, node_labels: Labels) -> None:
        if not self.is_counting:
            self._start_counting()
        self._placed[pod.uid] = pod, node_labels
        if self._selected.by_label:
            for term, domains in self._selected.candidates(pod):
                if self.selects(term, pod):
                    _add_to_domain(domains, node_labels.get(term.topology_key), pod)
        for term in pod.shape.anti_affinity:
            if term.topology_key in node_labels:
                domains = self._repelling.open(term.seen_from(pod.namespace))
                _add_to_domain(domains, node_labels[term.topology_key], pod)

    def remove(self, uid: str) -> None:
        pod, node_labels = self._placed.pop(uid)
        if self._selected.by_label:
            for term, _ in self._selected.candidates(pod):
                self._selected.drop(term, node_labels.get(term.topology_key), uid)
        for term in pod.shape.anti_affinity:
            domain = node_labels.get(term.topology_key)
            self._repelling.drop(term.seen_from(pod.namespace), domain, uid)

    def selects(self, term: PodTerm, pod: Pod) -> bool:
        in_namespace = pod.namespace in term.namespaces or (
            term.namespace_selector is not None
            and matches(term.namespace_selector, self.namespaces.get(pod.namespace, EMPTY))
        )
        return in_namespace and matches(term.selector, pod.labels)

    def selected_by(self, term: PodTerm) -> Domains:
        domains = self._selected.get(term)
        if domains is None:
            self._start_counting()
            domains = self._selected.open(term)
            for pod, node_labels in self._placed.values():
                if self.selects(term, pod):
                    _add_to_domain(domains, node_labels.get(term.topology_key), pod)
        return domains

    def avoided_by(self, pod: Pod) -> Iterator[tuple[str, Domains]]:
        """Yield each topology key with the pods that this pod's anti-affinity keeps it away from."""
        for term in pod.shape.anti_affinity:
            yield term.topology_key, self.selected_by(term.seen_from(pod.namespace))

    def repelling(self, pod: Pod) -> Iterator[tuple[str, Domains]]:
        """Yield each topology key with the pods whose anti-affinity keeps this pod away."""
        if self._repelling.by_label:
            for term, domains in self._repelling.candidates(pod):
                if self.selects(term, pod):
                    yield term.topology_key, domains

    def conflicting_pod(self, pod: Pod, node_labels: Labels) -> Pod | None:
        """Return a placed pod that anti-affinity forbids to share a domain with `pod` on a node with these labels."""
        if not (pod.shape.anti_affinity or self._repelling.by_label):
            return None
        for key, domains in (*self.avoided_by(pod), *self.repelling(pod)):
            if key in node_labels and (pods := domains.get(node_labels[key])):
                return next(reversed(pods.values()))
        return None

    def _start_counting(self) -> None:
        if self._backlog and not self.is_counting:
            self.is_counting, self._placed = True, {pod.uid: (pod, labels) for pod, labels in self._backlog()}


def _index_label(term: PodTerm) -> _IndexLabel:
    for key, operator, values in term.selector:
        if operator == "In" and len(values) == 1:
            return key, values[0]
    return None


def _add_to_domain(domains: Domains, domain: str | None, pod: Pod) -> None:
    if domain is not None:
        domains.setdefault(domain, {})[pod.uid] = pod
