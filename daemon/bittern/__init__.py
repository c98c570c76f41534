"""Bittern: wildlife recorder audio to vectors, in the field."""
