"""What a run takes from the operating system: child processes, forks, ports and its state directory."""
