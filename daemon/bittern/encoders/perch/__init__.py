"""Perch 2.0: read from the published graph, and written again to run faster."""
