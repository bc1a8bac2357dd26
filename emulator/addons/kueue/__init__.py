"""Kueue, which decides by quota when a job may start. It binds no pod, and looks at nodes only for topologies."""
