"""Recorder metadata: the ARU, start time and position of a file."""

from bittern.audio.recorders.origin import Origin, describe
from bittern.audio.recorders.patterns import compile_pattern
from bittern.text import printable

__all__ = ["Origin", "compile_pattern", "describe", "printable"]
