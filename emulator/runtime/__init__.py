"""The two ways to play a scenario: on one virtual loop, or live on Ray, etcd and HTTP."""
