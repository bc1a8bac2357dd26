"""`schedlab capacity`: how many more copies of a pod a cluster has room for."""
