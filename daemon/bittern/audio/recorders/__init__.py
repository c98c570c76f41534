"""Recorder metadata: the ARU, start time and position of a file."""

from bittern.audio.recorders.origin import Origin, describe, printable
from bittern.audio.recorders.patterns import compile_pattern

__all__ = ["Origin", "compile_pattern", "describe", "printable"]
