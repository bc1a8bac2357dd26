"""IBM Spectrum LSF's scheduler: sessions over queues, with fairshare and slot reservation."""
