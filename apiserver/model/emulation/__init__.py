"""What only an emulated cluster has: pods' declared behaviour, faults, named metrics, timings and limits."""
