"""The bake-off's stages, short of clustering."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from bittern.analysis.bakeoff import peaks, spans
from bittern.analysis.bakeoff.background import find_contexts
from bittern.analysis.bakeoff.cache import Cache
from bittern.analysis.bakeoff.cells import NotApplicableError, new_cell, pool_cell
from bittern.analysis.bakeoff.cutting import Cutting
from bittern.analysis.bakeoff.dataset import load_clips
from bittern.analysis.bakeoff.embedding import Embedder
from bittern.analysis.bakeoff.prototypes import prototype_auc
from bittern.analysis.bakeoff.ranking import with_ties
from bittern.analysis.bakeoff.settings import Settings
from bittern.analysis.bakeoff.species import SpeciesTask, species_scores
from bittern.analysis.bakeoff.tape import Tapes
from bittern.analysis.bakeoff.tasks import geometric_mean
from bittern.analysis.bakeoff.transfer import few_shot_draws, linear_auc, retrieval_auc
from bittern.audio.conditioning import loudness
from bittern.encoders.encoder import load_encoder
from tests.analysis.scenes import RATE, load
from tests.rigs import shared
from tools.standins import model_file


class Bench:
    """Runs the stages on a table's rows, over recordings of hiss."""

    def __init__(self, folder, tapes):
        self.folder, self.tapes = folder, tapes

    def record(self, name, seconds, level=0.01):
        audio = np.random.default_rng(seconds).standard_normal(seconds * RATE) * level
        soundfile.write(self.folder / name, audio, RATE, "FLOAT")
        return audio

    def clips(self, *rows, **options):
        table = self.folder / "calls.csv"
        table.write_text("\n".join(["file,start,end,label,low,high,aru", *rows]))
        self.settings = Settings([table], {}, self.folder, **options)
        return load_clips(self.settings, self.tapes)

    def embed(self, *rows, encoder=None):
        encoder, (clips, _) = encoder or load_encoder("logmel", threads=1), self.clips(*rows)
        cutting = Cutting(encoder, self.settings, self.tapes)
        self.embedder = Embedder(encoder, cutting, Cache(self.folder / "cache"))
        return self.embedder.clips(find_contexts(clips, self.tapes, borrow=True).items())


@pytest.fixture
def bench(tmp_path):
    with Tapes() as tapes:
        yield Bench(tmp_path, tapes)


@pytest.mark.parametrize("name", ["Sound Library - Coyote.mp3", "sounds_wolf_howl.flac"])
def test_stretches_in_any_order_equal_the_whole_recording_resampled(bench, name):
    audio, rate = soundfile.read(path := shared(f"corpus/canids/{name}"), always_2d=True)
    whole = resample_poly(audio.mean(axis=1), 16_000, rate)
    for share in (0.9, 0.5, 0.95, 0, 0.1, 0.99):
        first = round(share * len(whole))
        stretch = bench.tapes.read(path, first / 16_000, first / 16_000 + 1, 16_000)
        np.testing.assert_allclose(stretch, whole[first : first + 16_000], atol=2e-5)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9))), st.integers(0, 50))
def test_overlap_with_merged_spans_is_overlap_with_any(pairs, start):
    marked = [(first, first + length) for first, length in pairs]
    expected = any(first < start + 3 and last > start for first, last in marked)
    assert spans.overlaps(spans.merged(marked), start, start + 3) == expected


def test_unusable_annotations_are_dropped_with_reasons(bench):
    bench.record("a.wav", 5)
    (bench.folder / "empty.wav").touch()
    usable = "a.wav,1,2,Howl", "a.wav,2,3,howl", "a.wav,4,9,howl"
    rest = (
        "a.wav,2,3,howl",
        "a.wav,3,3,x",
        "a.wav,3,4,",
        "a.wav,6,7,x",
        "b.wav,1,2,x",
        "empty.wav,1,2,x",
    )
    clips, dropped = bench.clips(*usable, *rest)
    assert [(clip.label, clip.end) for clip in clips] == [("howl", 2), ("howl", 3), ("howl", 5)]
    assert [one.kind for one in dropped] == [
        "audio not found (see --audio)",
        "a duplicate",
        "a point in time, with no length",
        "no label",
        "starts after its audio ends",
        "unreadable audio",
    ]


def test_a_background_is_borrowed_only_from_the_same_aru(bench):
    for name, seconds in ("a.wav", 2), ("b.wav", 9), ("c.wav", 2):
        bench.record(name, seconds)
    rows = (
        "a.wav,0,2,x,,,north",
        "b.wav,2,4,x,,,north",
        "b.wav,5,6,x,,,north",
        "c.wav,0,2,x,,,south",
    )
    embedded, _ = bench.embed(*rows)
    lent = [one.context.background for one in embedded]
    assert [one and (one.source.path.name, one.start) for one in lent] == [
        ("b.wav", 0.5),
        ("b.wav", 0.5),
        ("b.wav", 6),
        None,
    ]
    cell = new_cell("logmel", "mean+std", dbs=True, centred=False)
    pooled = pool_cell(cell, embedded, as_report=False)
    assert pooled.members == embedded[:3]
    assert "1 of 4 clips have no clean background" in pooled.notes[0]
    assert np.allclose(pooled.vectors[1, :384], embedded[1].vectors[0] - embedded[1].background)
    assert pool_cell(cell, embedded, as_report=True).members == embedded
    with pytest.raises(NotApplicableError):
        pool_cell(cell, embedded[3:], as_report=False)


def test_a_missing_box_never_mixes_pooled_shapes(bench):
    bench.record("a.wav", 20)
    embedded, _ = bench.embed("a.wav,0,9,x,300,900", "a.wav,10,19,x")
    cell = new_cell("logmel", "band-energy", dbs=False, centred=False)
    assert pool_cell(cell, embedded, as_report=False).vectors.shape == (2, 384)
    assert pool_cell(cell, embedded, as_report=True).vectors.shape == (2, 768)


def test_lufs_sets_one_gain_for_a_clip_and_drops_those_out_of_bounds(bench):
    manifest = bench.folder / "loud.toml"
    manifest.write_text(
        'title="t"\nfamily="logmel"\nlicence=""\nrate=32000\nwindow=5\nhop=2.5\npreprocessing="lufs"'
    )
    good, click = bench.record("good.wav", 14), bench.record("click.wav", 9, 0.003)
    bench.record("quiet.wav", 9, 0.0003)
    bench.record("silent.wav", 9, 0)
    click[3 * RATE] = 0.5
    soundfile.write(bench.folder / "click.wav", click, RATE)
    rows = [f"{name}.wav,3,12,x" for name in ("click", "good", "quiet", "silent")]
    (kept,), dropped = bench.embed(*rows, encoder=load_encoder(str(manifest), threads=1))
    assert [one.kind for one in dropped] == ["clipped", "too quiet", "silent"]
    cut = bench.embedder.cutting.clip(kept.clip)
    assert loudness(good[RATE : 13 * RATE] * cut.gain, RATE) == pytest.approx(-23, abs=0.01)
    assert np.allclose(cut.windows[-1], good[7 * RATE : 12 * RATE] * cut.gain, atol=1e-6)
    assert len(bench.embed(*rows)[0]) == 4


def test_the_cache_follows_the_audio_and_outlives_damage(bench):
    audio = bench.record("a.wav", 6)

    def run():
        with Tapes() as bench.tapes:
            return bench.embed("a.wav,0,6,x")[0][0].vectors, bench.embedder.computed_windows

    (fresh, computed), (cached, again) = run(), run()
    assert (computed, again) == (2, 0)
    assert np.array_equal(fresh, cached)
    next((bench.folder / "cache").rglob("*.npz")).write_bytes(b"PK\3\4 cut short")
    assert run()[1] == 2
    soundfile.write(bench.folder / "a.wav", audio[::-1], RATE, "FLOAT")
    assert run()[1] == 2


def test_a_long_file_with_one_label_is_represented_by_its_peaks(bench):
    audio, howl = (
        bench.record("a.wav", 90, 1e-4),
        load(shared("corpus/canids/sounds_coyote_howl.flac")),
    )
    for second in (20, 63):
        audio[second * RATE :][: len(howl)] += howl / 50
    soundfile.write(bench.folder / "a.wav", audio, RATE, "FLOAT")
    (clip,), _ = bench.clips("a.wav,,,coyote")
    assert all(any(a <= second and second + 2 <= b for a, b in clip.spans) for second in (20, 63))
    assert sum(end - start for start, end in clip.spans) <= 30
    assert bench.clips("a.wav,,,coyote", protocol="report")[0][0].spans == [(0, 90)]
    assert peaks.peak_spans(lambda *_: np.zeros(0, np.float32), 40) == [(0, 6)]


def test_overlapping_intervals_share_a_rank():
    intervals = (0.9, 1), (0.85, 0.95), (0.7, 0.89), (0.6, 0.75), (0.1, 0.2)
    assert with_ties([(None, sum(one) / 2, one) for one in intervals]) == [1, 1, 3, 3, 5]


def test_retrieval_by_hand():
    angles = np.radians([0, 50, 60, 130])
    vectors = np.float32([np.cos(angles), np.sin(angles)]).T
    # The queries rank their partner above 2, 1, 0 and 2 of the two others.
    assert retrieval_auc(vectors, np.array([0, 0, 1, 1])) == (2 + 1 + 0 + 2) / 8


def test_few_shot_draws_train_on_sixteen_of_each_class_that_has_more():
    classes = np.repeat([0, 1, 2], [17, 16, 30])
    train, test = next(few_shot_draws(classes))
    assert np.bincount(classes[train]).tolist() == [16, 0, 16]
    assert sorted([*train, *test]) == np.flatnonzero(classes != 1).tolist()
    assert linear_auc(np.ones((33, 2), np.float32), classes[:33]) is None


def test_prototypes_find_a_brief_sound_that_the_mean_buries():
    random, classes = np.random.default_rng(0), np.repeat(np.arange(3), 40)
    spatial = random.standard_normal((120, 1, 16, 4, 64), np.float32)
    sounds = random.standard_normal((3, 64), np.float32)
    for row, number in enumerate(classes):
        spatial[row, 0, random.integers(16), 1] = sounds[number]
    assert prototype_auc(spatial.__getitem__, classes) > 0.98
    assert linear_auc(spatial.mean(axis=(1, 2, 3)), classes) < 0.8


def test_species_figures_by_hand():
    truth = np.array([[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    logits = np.float32([[3, 0, 9], [2, 1, 9], [1, 0, 9], [0, 0, 9]])
    scores = species_scores(truth, logits)
    assert scores.roc_auc == (3 / 4 + 1) / 2
    assert scores.cmap == pytest.approx(((1 + 2 / 3) / 2 + 1) / 2)
    assert (scores.top1, scores.classes) == (pytest.approx(2 / 3), 2)
    assert geometric_mean([0.25, None, 1]) == 0.5


def test_species_are_scored_on_every_window_of_a_recording_with_the_perch_stand_in(bench):
    bench.record("a.wav", 15)
    bench.record("b.wav", 4)
    (bench.folder / "classes.csv").write_text("\n".join(f"Genus s{n}" for n in range(14_795)))
    (bench.folder / "species.csv").write_text("Label;Species\nHowl;Genus s7\nbark;genus_s3\n")
    encoder = load_encoder("perch", model=model_file("perch"), threads=1)
    rows = "a.wav,0,1,howl", "a.wav,13,14,bark", "a.wav,6,7,wind", "b.wav,,,howl"
    embedded, _ = bench.embed(*rows, encoder=encoder)
    assert bench.embedder.spatial(embedded[0]).shape == (1, 16, 4, 1536)
    files = {
        "species_table": bench.folder / "species.csv",
        "species_labels": bench.folder / "classes.csv",
    }
    clips, _ = bench.clips(*rows, **files)
    scores = SpeciesTask(bench.embedder, model_file("perch"), clips, bench.settings).score(embedded)
    assert (scores.examples, scores.classes) == (5 + 1, 2)
