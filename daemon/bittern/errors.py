"""Errors whose message is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class BitternError(Exception):
    """Something the user can put right; the command line prints it without a traceback."""


class BadAudioError(BitternError):
    """One recording cannot be used; the others can."""


class MissingModelError(BitternError):
    """An encoder's weights are not on this machine and cannot be downloaded."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a sentence that refuses `word`, naming the nearest known words."""
    by_folded = {name.casefold(): name for name in known}
    nearest = [by_folded[name] for name in get_close_matches(word.casefold(), by_folded, n=3)]
    return f"; did you mean {' or '.join(map(repr, nearest))}?" if nearest else "."
