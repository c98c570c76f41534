"""Benchmarks, fault runs and exporters."""
