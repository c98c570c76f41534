"""The daemon on the field computer."""
