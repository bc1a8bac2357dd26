"""From a planned node to a NodeClaim, and from a NodeClaim to the cheapest machine that meets it."""

from apiserver.model import requests
from apiserver.model.core.node import HOSTNAME_LABEL, ZONE_LABEL, parse_node
from apiserver.model.emulation.named_metrics import PRICE
from apiserver.model.objects import EMPTY, Labels, Obj, controller_reference, merge_patch
from apiserver.model.requests import Reply
from apiserver.model.values.quantity import add_resources, format_resources
from emulator.addons.autoscaling.karpenter.api.drift import hash_annotations
from emulator.addons.autoscaling.karpenter.api.kinds import CLAIM, NODE_CLAIMS, NodeSpec
from emulator.addons.autoscaling.karpenter.api.requirements import (
    ANY,
    CAPACITY_TYPE,
    INITIALIZED,
    INSTANCE_TYPE,
    ON_DEMAND,
    REGISTERED,
    Requirements,
    as_written,
    is_well_known,
    narrowed,
    of_labels,
    one_of,
)
from emulator.addons.autoscaling.karpenter.cluster import Cluster, Machine
from emulator.addons.autoscaling.karpenter.scheduling.instance_types import Offer, Template, fits
from emulator.addons.autoscaling.karpenter.scheduling.planned_node import PlannedNode

FINALIZER = "karpenter.sh/termination"
_MOST_INSTANCE_TYPES = 600
_RELAXED = "karpenter.sh/nodeclaim-min-values-relaxed"


def create_claim(cluster: Cluster, plan: PlannedNode) -> Machine:
    """Create the NodeClaim, and launch its machine without waiting for the reply."""
    pool, raw_pool = plan.template.pool, cluster.raw_pools[plan.template.pool.name]
    options = sorted(plan.options, key=lambda each: each.offer.price(plan.requirements))[:_MOST_INSTANCE_TYPES]
    name = (plan.node or cluster.new_node(pool.name, options[0].offer.node, None, [])).name
    wanted = {
        k: values for k, values in plan.requirements.items() if k not in (HOSTNAME_LABEL, REGISTERED, INITIALIZED)
    }
    wanted[INSTANCE_TYPE] = one_of(*(each.offer.name for each in options))
    wanted[CAPACITY_TYPE] = one_of(*(type_ for each in options for _, type_ in each.offer.deals(plan.requirements)))
    asked = {key: min(each.overhead.get(key, 0) for each in options) for key in options[0].overhead}
    add_resources(asked, plan.requests)
    relaxed = {_RELAXED: str(plan.min_values != pool.template.min_values).lower()}
    spec = pool.template._replace(
        annotations=pool.template.annotations | hash_annotations(pool) | relaxed, requirements=wanted, requests=asked
    )
    machine = _launch(cluster, name, spec, options[0].offer, cluster.clock.now())
    written = [
        each | ({"minValues": least} if (least := _min_values(each, plan.min_values)) else {})
        for each in as_written(sorted(wanted.items()))
    ]
    claim = {
        "metadata": {
            "name": name,
            "labels": machine.spec.labels,
            "annotations": spec.annotations,
            "ownerReferences": [controller_reference(raw_pool)],
            "finalizers": [FINALIZER],
        },
        "spec": merge_patch(
            raw_pool["spec"]["template"].get("spec"),
            {"requirements": written, "resources": {"requests": format_resources(asked)}},
        ),
    }

    def answered(reply: Reply) -> None:
        if not reply.ok:
            cluster.cloud.cancel(name)
            cluster.machines.pop(name, None)

    cluster.context.log("claimed node %s for %d pods", name, len(plan.pods))
    cluster.context.client.submit(requests.create(NODE_CLAIMS, claim), answered)
    return machine


def _min_values(requirement: Obj, min_values: dict[str, int]) -> int:
    least = min_values.get(requirement["key"], 0)
    return min(least, len(requirement["values"])) if requirement["operator"] == "In" else least


def unplanned(template: Template) -> PlannedNode:
    """Return a node that is for no pod, as a static pool's are."""
    return PlannedNode(template, template.requirements, template.options, template.pool.template.min_values)


def adopt(cluster: Cluster, name: str, spec: NodeSpec, created: float) -> Machine | None:
    """Take up a NodeClaim that this process did not create. Return None if no instance type meets it."""
    if node := cluster.caches.nodes.get(name):
        # A dumped node may be of a type that the catalogue has no price for.
        prices = next((each.prices for each in cluster.offers() if each.name == node.labels.get(INSTANCE_TYPE)), EMPTY)
        price = prices.get(node.labels.get(CAPACITY_TYPE, ON_DEMAND), 0.0)
        cluster.machines[name] = Machine(name, spec, node, price, created)
        return cluster.machines[name]
    wanted = narrowed(spec.requirements, of_labels(spec.labels))
    offers = [o for o in cluster.offers() if o.meets(wanted, o.labels) and fits(spec.requests, o.node.allocatable)]
    if not offers:
        return None
    cheapest = min(offers, key=lambda each: each.price(wanted))
    return _launch(cluster, name, spec._replace(requirements=wanted), cheapest, created)


def _launch(cluster: Cluster, name: str, spec: NodeSpec, offer: Offer, created: float) -> Machine:
    """Zones cost the same, so they take turns, where upstream's test provider picks one at random."""
    cloud, wanted = cluster.cloud, spec.requirements
    price, capacity = min(offer.deals(wanted))
    allowed = offer.labels[ZONE_LABEL] & wanted.get(ZONE_LABEL, ANY)
    zones = list(filter(allowed.has, cloud.supply.zones))
    zone = zones[(len(cloud.upcoming) + len(cloud.caches.nodes)) % len(zones)]
    unknown = {key: values for key, values in wanted.items() if key not in offer.labels}
    labels = _chosen_labels(unknown) | spec.labels | offer.node.labels | {ZONE_LABEL: zone, CAPACITY_TYPE: capacity}
    is_ready_at_once = {} if spec.startup_taints else {INITIALIZED: "true"}
    metadata = {
        "name": name,
        "labels": labels | {HOSTNAME_LABEL: name, REGISTERED: "true"} | is_ready_at_once,
        "annotations": spec.annotations | {PRICE: str(price), CLAIM: name},
        "finalizers": [FINALIZER],
    }
    taints = [each._asdict() for each in (*spec.taints, *spec.startup_taints)]
    node = parse_node(offer.node.raw | {"metadata": metadata, "spec": {"taints": taints}})
    cloud.launch(node, cloud.supply.launch_time)
    cluster.machines[name] = Machine(name, spec._replace(labels=labels), node, price, created)
    return cluster.machines[name]


def _chosen_labels(requirements: Requirements) -> Labels:
    """A requirement on a label that the catalogue does not know is met by giving the node that label."""
    chosen = (
        (key, values.sample())
        for key, values in requirements.items()
        if not (is_well_known(key) and values.allows_absence and not values.is_bounded)
    )
    return {key: value for key, value in chosen if value is not None}
