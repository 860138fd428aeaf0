"""Segments, tracks and regions, and the folders that hold them."""
