"""Writes of Services that must get the same answers from this server and from kube-apiserver."""

from tests.support.request_table import delete, named, patch, post, put

SERVICES = "/api/v1/namespaces/default/services"
PORT, SELECTOR = {"port": 80}, {"app": "web"}


def service(name, **spec):
    return named("v1", "Service", name, spec={"ports": [PORT], **spec})


def made(name, **spec):
    return post(SERVICES, service(name, **spec))


def changed(name, **spec):
    return patch(f"{SERVICES}/{name}", {"spec": spec})


def on_nodes(number, **port):
    return PORT | {"nodePort": number, **port}


STEPS = [
    made("plain"),
    put(f"{SERVICES}/plain", service("plain")),
    changed("plain", clusterIP="10.96.0.9"),
    changed("plain", clusterIP="None"),
    changed("plain", clusterIP=None, clusterIPs=None),
    changed("plain", ipFamilyPolicy="PreferDualStack"),
    changed("plain", ipFamilyPolicy="RequireDualStack"),
    changed("plain", type="LoadBalancer", externalTrafficPolicy="Local"),
    changed("plain", healthCheckNodePort=30009),
    changed("plain", loadBalancerClass="example.com/own"),
    changed("plain", type="NodePort"),
    changed("plain", type="ClusterIP"),
    changed("plain", type="ExternalName", externalName="example.com"),
    changed("plain", type="ClusterIP", externalName=None),
    made("fixed", clusterIP="10.96.0.10"),
    made("same-address", clusterIP="10.96.0.10"),
    delete(f"{SERVICES}/fixed"),
    made("same-address", clusterIP="10.96.0.10"),
    post(f"{SERVICES}?dryRun=All", service("tried", clusterIP="10.96.0.11")),
    made("tried", clusterIP="10.96.0.11"),
    made("no-address", clusterIP="soon"),
    made("only-plural", clusterIPs=["10.96.0.12"]),
    made("six", ipFamilies=["IPv6"]),
    made("six", clusterIP="fd00::1"),
    made("dual", ipFamilyPolicy="RequireDualStack"),
    made("headless", clusterIP="None", selector=SELECTOR),
    changed("headless", clusterIP="10.96.0.13"),
    changed("headless", type="NodePort"),
    made("bare", clusterIP="None", ports=None),
    made("bare-six", clusterIP="None", ipFamilies=["IPv6"], ipFamilyPolicy="SingleStack"),
    made("alias", type="ExternalName", externalName="example.com", ports=None),
    made("nameless", type="ExternalName"),
    made("alias-with-address", type="ExternalName", externalName="example.com", clusterIP="10.96.0.14"),
    made("nodes", type="NodePort", ports=[on_nodes(30001)]),
    put(f"{SERVICES}/nodes", service("nodes", type="NodePort")),
    made("same-port", type="NodePort", ports=[on_nodes(30001)]),
    changed("nodes", ports=[on_nodes(30002)]),
    made("same-port", type="NodePort", ports=[on_nodes(30001)]),
    changed("nodes", ports=[on_nodes(30001)]),
    made("needless-port", ports=[on_nodes(30003)]),
    made("both", type="NodePort", ports=[on_nodes(30004, name="a"), on_nodes(30004, name="b", protocol="UDP")]),
    made("unnamed", ports=[PORT, {"port": 81}]),
    made("twice", ports=[PORT | {"name": "a"}, PORT | {"name": "b"}]),
    made("direct", type="LoadBalancer", allocateLoadBalancerNodePorts=False),
    made("inner", externalTrafficPolicy="Local"),
    made("outer", externalIPs=["192.0.2.2"], sessionAffinity="ClientIP"),
]
