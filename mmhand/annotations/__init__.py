"""One reader for each outside format, the checks, and `prepare`."""
