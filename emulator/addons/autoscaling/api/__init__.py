"""The autoscalers' kinds as parsed values, and a VPA's recommendation applied to a pod."""
