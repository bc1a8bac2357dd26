"""Kinds from outside Kubernetes 1.34 that are served without their CustomResourceDefinitions, a file per project."""
