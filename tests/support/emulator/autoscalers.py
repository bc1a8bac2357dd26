"""Builders of autoscalers and of the workloads that they scale."""

from apiserver.model.kinds import DEPLOYMENTS
from tests.support.apps import deployment
from tests.support.builders import pod, template_of

TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
CPU = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}}


def thing(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def hpa(*metrics, **spec):
    return thing(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        scaleTargetRef=TARGET,
        maxReplicas=50,
        metrics=list(metrics or [CPU]),
        **spec,
    )


def named(type_, name, average):
    return {
        "type": type_,
        type_.lower(): {"metric": {"name": name}, "target": {"type": "AverageValue", "averageValue": average}},
    }


def web(replicas=2, cpu=1, notes=None, **use):
    annotations = {f"schedlab/{key.replace('_', '-')}": value for key, value in use.items()} | (notes or {})
    return deployment("web", replicas, pod("web", cpu=cpu, metadata={"annotations": annotations}))


def replicas(cluster):
    return cluster.get(DEPLOYMENTS, "web")["spec"]["replicas"]


def trigger(type_="kafka", name=None, **metadata):
    """By default, the trigger reads the metric `lag`, with a target of 10."""
    return {"type": type_, "metadata": {"topic": "lag"} | metadata} | ({"name": name} if name else {})


def scaled_object(*triggers, notes=None, **spec):
    obj = thing("keda.sh/v1alpha1", "ScaledObject", scaleTargetRef=TARGET, triggers=[*triggers] or [trigger()], **spec)
    obj["metadata"]["annotations"] = {f"autoscaling.keda.sh/{key}": value for key, value in (notes or {}).items()}
    return obj


def scaled_job(**spec):
    template = template_of(pod("web", duration="100s"))
    return thing("keda.sh/v1alpha1", "ScaledJob", jobTargetRef={"template": template}, triggers=[trigger()], **spec)
