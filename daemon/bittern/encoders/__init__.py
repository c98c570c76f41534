"""Models that map windows to vectors, and their preparation for this CPU."""
