"""`Annotation.xml` of Koumura and Okanoya's BirdsongRecognition data set."""

from pathlib import Path
from xml.etree import ElementTree

from bittern.analysis.annotations.annotation import Annotation
from bittern.errors import BitternError
from bittern.tables import NoHeaderError, read_lines

RATE = 32_000  # positions are in samples, and all its recordings have this rate


def read_birdsong_xml(path: Path) -> list[Annotation]:
    try:
        root = ElementTree.fromstringlist(read_lines(path))
    except ElementTree.ParseError as error:
        raise BitternError(f"{path} is not well-formed XML: {error}") from error
    if root.tag != "Sequences":
        raise NoHeaderError(f"{path} is XML, but not a BirdsongRecognition list of <Sequences>")
    annotations = []
    for number, sequence in enumerate(root.iter("Sequence"), 1):
        where = f"{path}, sequence {number}"
        audio = sequence.findtext("WaveFileName", "").strip()
        origin = _samples(sequence, "Position", where)
        for note in sequence.iter("Note"):
            first = origin + _samples(note, "Position", where)
            span = first / RATE, (first + _samples(note, "Length", where)) / RATE
            label = note.findtext("Label", "").strip()
            annotations.append(Annotation(path, where, audio, label, *span))
    return annotations


def _samples(element: ElementTree.Element, tag: str, where: str) -> int:
    text = element.findtext(tag, "").strip()
    if not text.isdecimal() or len(text) > 15:
        raise BitternError(f"{where}: <{tag}> must be a number of samples, not {text[:20]!r}")
    return int(text)
