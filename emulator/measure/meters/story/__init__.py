"""The meters that write the tables from which stories are told."""
