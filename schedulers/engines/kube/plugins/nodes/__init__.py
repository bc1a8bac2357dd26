"""The plugins that choose by a node's name, labels, taints, ports and images."""
