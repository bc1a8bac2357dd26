"""Addresses and node ports over a cluster's life. tests/e2e/apiserver compares single requests with upstream's."""

from ipaddress import ip_address, ip_network

from apiserver.model import requests
from apiserver.model.kinds import SERVICES
from apiserver.model.objects import with_metadata
from tests.support.apiserver.service_steps import on_nodes, service


def restart(cluster):
    cluster.virtual.finish(cluster.registry.open())


def test_every_node_port_is_given_once_and_comes_back_with_its_service(cluster):
    ports = [{"name": f"p{number}", "port": number} for number in range(1, 347)]
    cluster.add(*(service(f"s{index}", type="NodePort", ports=ports) for index in range(8)))
    specs = [each["spec"] for each in cluster.list(SERVICES)]
    assert sorted(port["nodePort"] for spec in specs for port in spec["ports"]) == list(range(30000, 32768))
    assert (
        len({spec["clusterIP"] for spec in specs if ip_address(spec["clusterIP"]) in ip_network("10.96.0.0/12")}) == 8
    )

    restart(cluster)
    one_more = requests.create(SERVICES, service("more", type="NodePort"))
    assert "range is full" in cluster.send(one_more).body["message"]
    cluster.call("delete", SERVICES, "default", "s0")
    assert cluster.send(one_more).code == 201


def test_a_dumped_service_keeps_another_clusters_values_unless_they_are_taken(make_cluster):
    addresses = {"clusterIP": "fd00::1", "clusterIPs": ["fd00::1", "172.20.0.1"], "ipFamilies": ["IPv6", "IPv4"]}
    dumped = service("", type="NodePort", ports=[on_nodes(8080)], ipFamilyPolicy="RequireDualStack", **addresses)
    cluster = make_cluster(manifests=[with_metadata(dumped, name=name, uid=name) for name in ("first", "copy")])
    first = cluster.call("patch", SERVICES, "default", "first", {"spec": {"selector": {"a": "b"}}})["spec"]
    assert addresses.items() <= first.items()
    copy = cluster.get(SERVICES, "copy")["spec"]
    assert (first["ports"][0]["nodePort"], copy["ipFamilies"]) == (8080, ["IPv4"])
    assert copy["ports"][0]["nodePort"] >= 30000


def test_a_manifest_may_name_values_from_its_own_clusters_ranges(make_cluster):
    cluster = make_cluster(manifests=[service("dns", type="NodePort", clusterIP="172.20.0.10", ports=[on_nodes(80)])])
    spec = cluster.get(SERVICES, "dns")["spec"]
    assert (spec["clusterIPs"], spec["ports"][0]["nodePort"]) == (["172.20.0.10"], 80)


def test_a_stored_service_without_an_address_gets_one_when_the_store_is_opened(cluster):
    cluster.add(service("old"))
    spec = cluster.get(SERVICES, "old")["spec"]
    for key in ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"):
        del spec[key]  # the memory store holds this very object
    restart(cluster)
    assert cluster.get(SERVICES, "old")["spec"]["clusterIP"].startswith("10.")


def test_load_balancers_get_addresses_unless_they_name_a_class(cluster):
    for name, more in (("a", {}), ("b", {}), ("own", {"loadBalancerClass": "example.com/own"})):
        cluster.add(service(name, type="LoadBalancer", **more))
    cluster.advance("1s")
    given = [each["status"]["loadBalancer"].get("ingress", [{}])[0].get("ip") for each in cluster.list(SERVICES)]
    assert given == ["198.18.0.1", "198.18.0.2", None]
