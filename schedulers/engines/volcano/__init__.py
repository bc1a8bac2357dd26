"""The volcano engine. Each session runs the configured actions, which consult tiers of plugins."""
