"""Chooses the topology domains for a pod set, given how many of its pods each leaf domain has room for."""

from collections import defaultdict
from collections.abc import Iterable

from emulator.addons.kueue.api.specs import TopologyRequest

DomainPath = tuple[str, ...]  # a domain, as its label values from the widest level down


def pack(
    leaves: dict[DomainPath, int], levels: tuple[str, ...], request: TopologyRequest, pods: int
) -> dict[DomainPath, int] | int:
    """Return the number of pods for each leaf or, if the pods do not fit, the most that would."""
    sizes = {levels.index(level) + 1: size for level, size in request.slices}
    sliced_at = min(sizes, default=len(levels))
    room, children = _add_up(leaves, len(levels), sizes)
    unsliced = _add_up(leaves, len(levels), {})[0] if sizes else room  # breaks ties between equal numbers of slices
    named = request.required or request.preferred
    depth = levels.index(named) + 1 if named else sliced_at
    while True:
        domains = [place for place in room if len(place) == depth]
        if fitting := [place for place in domains if room[place] >= pods]:
            chosen = {min(fitting, key=lambda place: (room[place], unsliced[place], place)): pods}
            break
        if request.required:
            return max((room[place] for place in domains), default=0)
        if depth == 1 or not named:
            if (total := sum(room[place] for place in domains)) < pods:
                return total
            chosen = _fill(domains, room, unsliced, pods, best_fit=bool(named))
            break
        depth -= 1
    for level in range(depth, len(levels)):
        # Above the slices, upstream chooses among the children of all the chosen domains together.
        groups = [(list(chosen), pods)] if level < sliced_at else [([place], n) for place, n in chosen.items()]
        chosen, best_fit = {}, bool(named) and level < sliced_at  # within a slice, the smallest domain goes first
        for parents, count in groups:
            chosen |= _fill((child for each in parents for child in children[each]), room, unsliced, count, best_fit)
    return dict(sorted(chosen.items()))


def _add_up(
    leaves: dict[DomainPath, int], deepest: int, sizes: dict[int, int]
) -> tuple[dict[DomainPath, int], dict[DomainPath, list[DomainPath]]]:
    """Return each domain's room, rounded down to whole slices, and each domain's children. `sizes` is by depth."""
    room: dict[DomainPath, int] = {}
    children: dict[DomainPath, list[DomainPath]] = defaultdict(list)
    level = leaves
    for depth in range(deepest, 0, -1):
        above: dict[DomainPath, int] = defaultdict(int)
        for place, pods in level.items():
            room[place] = pods - pods % sizes.get(depth, 1)
            above[place[:-1]] += room[place]
            children[place[:-1]].append(place)
        level = above
    return room, children


def _fill(
    domains: Iterable[DomainPath],
    room: dict[DomainPath, int],
    unsliced: dict[DomainPath, int],
    pods: int,
    best_fit: bool,
) -> dict[DomainPath, int]:
    """Spread pods over domains. BestFit starts with the largest, and LeastFreeCapacity with the smallest.

    Under both, the last pods go to the tightest domain that holds them.
    """
    ordered = sorted((p for p in domains if room[p]), key=lambda p: (-room[p] if best_fit else room[p], unsliced[p], p))
    chosen: dict[DomainPath, int] = {}
    for index, place in enumerate(ordered):
        if room[place] >= pods:
            last = min((p for p in ordered[index:] if room[p] >= pods), key=lambda p: (room[p], unsliced[p], p))
            return chosen | {last: pods}
        chosen[place] = room[place]
        pods -= room[place]
    return chosen
