"""The Job controller: its record of each Job, its policies, and the requests and status that it writes."""
