"""The one writer: verbs, per-kind rules, checked commits and the watch cache."""
