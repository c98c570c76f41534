"""Dropped-in recordings: noticing them, knowing them again, and embedding each once."""
