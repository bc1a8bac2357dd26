"""The files of a result, and the meters that only write files."""
