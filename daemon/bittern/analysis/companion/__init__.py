"""The companion: from a stream of windows to events, clusters and new sounds."""
