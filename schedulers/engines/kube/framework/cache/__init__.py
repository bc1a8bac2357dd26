"""Filter and score results that are kept from one pod to the next."""
