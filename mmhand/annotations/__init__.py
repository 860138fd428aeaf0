"""Annotations of every format as one kind of record, their checks, their splits, and `prepare`."""
