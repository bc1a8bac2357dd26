"""What a run takes from the operating system: child processes, ports and its state directory."""
