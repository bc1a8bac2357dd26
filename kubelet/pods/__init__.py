"""The lifecycle of an admitted pod: its worker, containers, images and status."""
