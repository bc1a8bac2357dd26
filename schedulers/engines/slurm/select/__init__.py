"""Chooses the nodes of a job as select/cons_tres does, and keeps what each running job holds."""
