"""HTTP extenders, in upstream's wire format."""
