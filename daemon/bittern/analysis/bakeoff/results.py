"""What `results.json` holds. A figure that is undefined for the data is None."""

from msgspec import Struct

from bittern.analysis.bakeoff.dataset import Dropped
from bittern.analysis.probe import Interval, Probe


class Cell(Struct):
    """One encoder, pool and treatment."""

    encoder: str
    pool: str
    dbs: bool
    centred: bool
    name: str
    applicable: bool = False
    notes: list[str] = []
    n: int = 0
    probe_accuracy: float | None = None
    majority_baseline: float | None = None
    balanced_accuracy: float | None = None
    probe: Probe | None = None
    held_out: Probe | None = None
    v_measure: float | None = None
    v_interval: Interval | None = None
    silhouette: float | None = None
    intra_cosine: float | None = None
    collapsed: bool = False
    clusters: int = 0
    noise_share: float | None = None
    ami: dict[str, float | None] = {}
    classification_rank: int | None = None  # equal ranks are ties
    clustering_rank: int | None = None
    clips: list[int] = []  # positions in `Results.clips`; the next two lists go with this one
    left_out: list[int] = []
    assignments: list[int] = []
    points: list[tuple[float, float]] = []


class SpeciesScores(Struct):
    roc_auc: float | None
    cmap: float
    top1: float
    examples: int
    classes: int


class DatasetTasks(Struct):
    """ROC-AUC by the Perch paper's protocols."""

    dataset: str
    retrieval: float | None
    linear_probe: float | None
    prototype_probe: float | None
    species: SpeciesScores | None


class Tasks(Struct):
    """Geometric means: over the data sets, then over the kinds of task."""

    datasets: list[DatasetTasks]
    retrieval: float | None
    linear_probe: float | None
    prototype_probe: float | None
    species: float | None
    without_species: float | None  # comparable between encoders
    overall: float | None
    too_rare: list[str]  # classes that the few-shot probes leave out


class EncoderRun(Struct):
    name: str
    title: str
    licence: str
    weights: str
    own_weights: bool  # from a file that is not known to be the published one
    variant: str
    rate: int
    window: float
    hop: float
    preprocessing: str
    dimensions: int
    load_seconds: float
    embed_seconds: float
    cached_windows: int
    computed_windows: int
    uncached_ms_per_clip: float | None
    cached_ms_per_clip: float | None
    dropped: list[Dropped]
    tasks: Tasks


class ClipRow(Struct):
    file: str
    start: float
    end: float
    spans: list[tuple[float, float]]
    label: str
    aru: str | None
    group: str | None  # what the held-out probe keeps together
    time: str | None
    gate: str
    background: tuple[str, float] | None  # file and start


class Results(Struct):
    created: str
    protocol: str
    held_out_by: str | None
    cells: list[Cell]
    encoders: list[EncoderRun]
    dropped: list[Dropped]
    clips: list[ClipRow]
