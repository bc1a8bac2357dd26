"""What results say in plain words, worst first. A finding's type is in `emulator.measure`, as meters give them too."""
