"""A `detect` run as a job: its folder, its resumption, and the processes that do the work."""
