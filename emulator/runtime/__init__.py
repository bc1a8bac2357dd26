"""The three ways to play a scenario: on one virtual loop, live on Ray and etcd, or on upstream's control plane."""
