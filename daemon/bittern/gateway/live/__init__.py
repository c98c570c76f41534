"""Microphones and streams: capturing them, timing them, and keeping up with them."""
