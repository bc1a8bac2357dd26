"""How many replicas each workload kept ready, and how drains fared against its disruption budgets."""
