"""The part of a report in which a reader looks up pods, jobs and nodes. The scripts in assets/ draw its views."""
