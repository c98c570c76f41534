"""Errors whose message is written for the user."""


class BitternError(Exception):
    """Something the user can put right; the command line prints it without a traceback."""


class BadAudioError(BitternError):
    """One recording cannot be used; the others can."""
