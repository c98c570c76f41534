"""Sources of timed audio, and the windows cut from them."""
