"""The objects that KEDA makes: a ScaledObject's HPA, and a ScaledJob's Jobs."""

from fractions import Fraction

from apiserver.model.objects import EMPTY, Labels, Obj, controller_reference, merge_patch
from apiserver.model.values.quantity import format_quantity
from emulator.addons.autoscaling.keda.specs import ScaledJob, ScaledObject
from emulator.addons.autoscaling.keda.triggers import Trigger

OBJECT_LABEL, JOB_LABEL = "scaledobject.keda.sh/name", "scaledjob.keda.sh/name"
GENERATION = "scaledjob.keda.sh/generation"
_MEASURES = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}


def hpa_of(obj: Obj, spec: ScaledObject) -> Obj:
    name, behavior = obj["metadata"]["name"], spec.behavior
    for direction, is_paused in (("scaleDown", spec.pauses_scale_in), ("scaleUp", spec.pauses_scale_out)):
        if is_paused:
            behavior = merge_patch(behavior or {}, {direction: {"selectPolicy": "Disabled"}})
    triggers = sorted(spec.triggers, key=lambda trigger: (not trigger.container, not trigger.is_external))
    if spec.modifiers:
        triggers = [*(trigger for trigger in triggers if not trigger.is_external), spec.modifiers.composite]
    metadata = _metadata(obj, spec.hpa_name, {OBJECT_LABEL: name}, "scaledobject.keda.sh/hpa-excluded-labels")
    wanted = {"scaleTargetRef": spec.target, "minReplicas": max(1, spec.least), "maxReplicas": spec.most}
    wanted["metrics"] = [_metric(trigger, name) for trigger in triggers]
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": metadata | {"name": spec.hpa_name},
        "spec": wanted if behavior is None else wanted | {"behavior": behavior},
    }


def job_of(obj: Obj, spec: ScaledJob) -> Obj:
    name = obj["metadata"]["name"]
    metadata = _metadata(obj, name, {JOB_LABEL: name}, "scaledjob.keda.sh/job-excluded-labels")
    metadata["annotations"][GENERATION] = str(obj["metadata"]["generation"])
    return {"metadata": metadata | {"generateName": f"{name}-"}, "spec": job_spec(spec.job, name)}


def job_spec(stated: Obj, name: str) -> Obj:
    policy = stated["template"]["spec"].get("restartPolicy") or "OnFailure"
    template = {"metadata": {"labels": {JOB_LABEL: name}}, "spec": {"restartPolicy": policy}}
    return dict(merge_patch(stated, {"template": template}))


def _metadata(owner: Obj, name: str, marks: Labels, exclusions: str) -> Obj:
    """A child has its owner's annotations, and its labels but for those that the annotation `exclusions` lists."""
    own = owner["metadata"]
    annotations = dict(own.get("annotations") or EMPTY)
    excluded = annotations.get(exclusions, "").split(",")
    labels = {
        "app.kubernetes.io/name": name[:63].rstrip("-."),
        "app.kubernetes.io/part-of": own["name"],
        "app.kubernetes.io/managed-by": "keda-operator",
        **{key: value for key, value in (own.get("labels") or EMPTY).items() if key not in excluded},
        **marks,
    }
    owners = [controller_reference(owner)]
    return {"namespace": own["namespace"], "labels": labels, "annotations": annotations, "ownerReferences": owners}


def _metric(trigger: Trigger, owner: str) -> Obj:
    amount = format_quantity(Fraction(round(trigger.target * 1000), 1000))
    is_percent = trigger.target_type == "Utilization"
    target = {
        "type": trigger.target_type,
        _MEASURES[trigger.target_type]: int(trigger.target) if is_percent else amount,
    }
    if trigger.is_external:
        metric = {"name": trigger.metric, "selector": {"matchLabels": {OBJECT_LABEL: owner}}}
        return {"type": "External", "external": {"metric": metric, "target": target}}
    source = {"name": trigger.type, "target": target}
    if trigger.container:
        return {"type": "ContainerResource", "containerResource": source | {"container": trigger.container}}
    return {"type": "Resource", "resource": source}
