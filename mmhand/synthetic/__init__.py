"""Renders synthetic demo data in the real on-disk formats."""
