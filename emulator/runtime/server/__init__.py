"""The API server as a process, with the recorder and the dashboard inside it."""
