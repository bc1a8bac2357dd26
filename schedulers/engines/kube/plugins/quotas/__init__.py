"""Elastic quotas: CapacityScheduling of scheduler-plugins, and ElasticQuota of Koordinator."""
