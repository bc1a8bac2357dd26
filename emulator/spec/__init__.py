"""Plain values that the folders below share: a scenario and its parts, the recorder's plan, and a result."""
