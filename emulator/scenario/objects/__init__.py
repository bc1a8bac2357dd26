"""Kubernetes objects as users write or dump them, checked and made whole."""
