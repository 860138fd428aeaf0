"""Triplets, vocabularies, and opposite and mirror labels."""
