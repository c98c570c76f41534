"""The names that tools and people give to the columns of an annotation table, best first."""

from bittern.analysis.annotations.numbers import HERTZ, SECONDS


def _with_units(names: str, units: dict[str, float]) -> dict[str, float]:
    """Each name, bare and followed by a unit, with what its values are multiplied by."""
    suffixes = {"": 1.0} | units
    return {name + unit: scale for name in names.split() for unit, scale in suffixes.items()}


AUDIO = (
    *("beginpath", "beginfile", "file", "filepath", "path", "filename", "audiofilename"),
    *("audiofile", "audiopath", "sourcefile", "soundfile", "soundfiles", "wavfile", "infile"),
    *("notatedpath", "recording", "audio", "wav", "clip"),
)
LABEL = (
    *("soundtype", "label", "annotation", "species", "labelspecies", "calltype", "labelcalltype"),
    *("class", "category", "commonname", "scientificname", "speciescode", "manualid"),
    *("labels", "tag", "tags", "type", "call", "sound"),
)
ARU = ("aruid", "aru", "recorder", "recorderid", "device", "deviceid", "site", "siteid")
GROUP, DATASET, SELECTION, VIEW = "group", "dataset", "selection", "view"
LABEL_SOURCE = "labelsource"

START = _with_units("begintime starttime start begin onset tmin mint timestart from", SECONDS)
END = _with_units("endtime end stoptime stop tmax maxt timeend to", SECONDS)
DURATION = _with_units("deltatime duration length", SECONDS)
OFFSET = _with_units("offset", SECONDS)  # the end beside an onset, the start beside a duration
FILE_OFFSET = _with_units("fileoffset", SECONDS)
LOW = _with_units("lowfreq lowfrequency freqlow minfreq freqmin fmin minf lowf low", HERTZ)
HIGH = _with_units("highfreq highfrequency freqhigh maxfreq freqmax fmax maxf highf high", HERTZ)
# warbleR keeps its frequencies in kHz.
LOW["bottomfreq"] = HIGH["topfreq"] = HERTZ["khz"]

SCALES = START | END | DURATION | OFFSET | FILE_OFFSET | LOW | HIGH
KNOWN = (*AUDIO, *LABEL, *ARU, GROUP, DATASET, SELECTION, VIEW, *SCALES)
