"""Compares encoders on the user's own annotations."""
