"""Finding the windows that are most like a sound."""
