"""An admitted pod's life: its containers, images and status."""
