"""The devices that a kubelet gives to its pods."""
