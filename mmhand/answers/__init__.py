"""Turns a model's raw output into regions, tracks and timed segments, and writes them down."""
