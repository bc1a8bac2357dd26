"""The meter of autoscaling's cost and of unserved demand, and the feed of metrics that the autoscalers read."""
