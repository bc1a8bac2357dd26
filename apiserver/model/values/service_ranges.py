"""The ranges from which Services get their addresses and ports. They are kubeadm's defaults."""

from ipaddress import IPv4Network

CLUSTER_IPS = IPv4Network("10.96.0.0/12")
NODE_PORTS = range(30000, 32768)
