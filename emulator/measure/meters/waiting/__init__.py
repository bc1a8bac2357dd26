"""The meter that splits pods' time to start by cause."""
