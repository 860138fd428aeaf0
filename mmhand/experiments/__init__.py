"""The demo and the papers' tables."""
