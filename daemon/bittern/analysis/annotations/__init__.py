"""Labelled sounds, from Raven tables, Audacity labels, CSV files and folders."""

from bittern.analysis.annotations.annotation import Annotation
from bittern.analysis.annotations.locate import AudioFinder
from bittern.analysis.annotations.sources import gather, read_annotations

__all__ = ["Annotation", "AudioFinder", "gather", "read_annotations"]
