"""All that imports Ray. It starts Ray so that it talks to nobody but its own nodes."""
