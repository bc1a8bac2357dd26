"""The fields of upstream's kinds, and the check of an object against them."""
