"""What results say in plain words, worst first. `Finding` and `PodSelection` are in `emulator.measure.finding`, as
meters give findings too."""
