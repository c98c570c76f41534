"""Pooling, clustering and evaluation."""
