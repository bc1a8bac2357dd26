"""Plain values that the emulator's other folders share: a scenario and its parts, the recorder's plan, a result."""
