"""The Scheduling Framework: the extension points, and the code that runs filters and scores over a cell."""
