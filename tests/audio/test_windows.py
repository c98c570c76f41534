import numpy as np
import pyloudnorm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

import bittern
from bittern.audio.activity import ACTIVE_DB, NoiseFloor
from bittern.audio.conditioning import Window, condition
from bittern.audio.resample import Resampler, resample
from bittern.audio.windows import Cutter
from bittern.pipeline import Plan, Track, embed_batches
from bittern.records import Space
from tools.harness import sound

RATES = st.sampled_from([8000, 11025, 16000, 22000, 32000, 44100, 48000, 96000, 250000, 384000])
CUTS = st.lists(st.floats(0, 1), max_size=12)


def noise(frames):
    return np.random.default_rng(frames).normal(0, 0.1, frames).astype(np.float32)


def blocks(samples, cuts):
    return np.split(samples, sorted(int(cut * len(samples)) for cut in cuts))


@given(RATES, st.sampled_from([16000, 32000, 48000]), st.integers(1, 30000), CUTS, st.floats(0, 1))
def test_resampling_in_blocks_from_anywhere_equals_resample_poly(rate, target, frames, cuts, at):
    samples = noise(frames)
    expected = resample_poly(samples, target, rate)
    start = int(at * (len(expected) - 1))
    resampler = Resampler(rate, target, start)
    parts = [resampler.push(block) for block in blocks(samples[resampler.first_frame :], cuts)]
    got = np.concatenate([*parts, resampler.finish()])
    np.testing.assert_allclose(got, expected[start:], atol=2e-6)


def test_resampling_between_rates_with_no_common_factor():
    samples = noise(50_000)
    expected = resample_poly(samples, 16000, 44101)
    np.testing.assert_allclose(resample(samples, 44101, 16000), expected, atol=2e-6)


@given(st.integers(1, 9000), st.integers(50, 1500), CUTS, st.integers(0, 9000), st.booleans())
def test_windows_follow_the_rules_however_they_are_fed(frames, hop, cuts, resume, with_context):
    space = Space("e", "w", 1000, 1000, "lufs" if with_context else "raw", 1)
    samples, cutter = noise(frames), Cutter(space, hop, 1000, resume)
    parts = blocks(samples[cutter.first_frame :], cuts)
    got = [window for part in parts for window in cutter.push(part)] + list(cutter.finish())
    last = max(0, frames - 1000)
    assert [w.start for w in got] == [
        s for s in sorted({*range(0, last, hop), last}) if s >= resume
    ]
    before, after = (2000, 1000) if with_context else (0, 0)
    for w in got:
        np.testing.assert_array_equal(w.samples, samples[w.start : w.start + 1000])
        np.testing.assert_array_equal(
            w.context, samples[max(0, w.start - before) : w.start + 1000 + after]
        )


@given(st.sampled_from([16000, 44100]), CUTS)
def test_vectors_do_not_depend_on_how_the_audio_was_cut_into_blocks(rate, cuts):
    encoder, samples = bittern.load_encoder("logmel"), noise(11 * rate)
    plan = Plan(encoder, 80_000)
    batches = Track(plan, rate, 0, plan.noise_floor()).whole(blocks(samples[:, None], cuts))
    with plan.pool() as pool:
        done = list(embed_batches(plan, pool, ((None, batch) for batch in batches)))
    got = [vector for _, batch in done for vector in batch.vectors]
    np.testing.assert_allclose(got, bittern.embed_array(encoder, samples, rate).vectors, atol=1e-4)


@given(RATES, st.integers(0, 3000))
def test_a_cutter_knows_exactly_when_its_next_window_is_due(rate, resume):
    cutter = Cutter(Space("e", "w", 16000, 1000, "raw", 1), 500, rate, resume)
    assert not list(cutter.push(noise(cutter.frames_needed - cutter.first_frame - 1)))
    assert list(cutter.push(noise(1)))


def test_peak_conditioning_removes_the_mean_and_centres_a_short_clip():
    clip = noise(100) + 0.5
    out = condition(Window(0, clip, clip), "peak", 1000, 1000)
    assert np.abs(out).max() == pytest.approx(0.25)
    assert out.mean() == pytest.approx(0, abs=1e-7)
    assert np.flatnonzero(out != out[0])[[0, -1]].tolist() == [450, 549]


def test_loudness_is_set_from_the_context_within_forty_decibels():
    context = noise(64_000)
    gained = condition(Window(0, context, context), "lufs", 16000, 64_000)
    assert pyloudnorm.Meter(16000).integrated_loudness(gained) == pytest.approx(-23, abs=0.01)
    faint = context * np.float32(1e-4)
    np.testing.assert_allclose(
        condition(Window(0, faint, faint), "lufs", 16000, 1), faint * 100, rtol=1e-5
    )


@pytest.mark.parametrize("preprocessing", ["peak", "lufs", "raw"])
@pytest.mark.parametrize("frames", [10, 16000])
def test_silence_stays_silent(preprocessing, frames):
    silence = np.zeros(frames, np.float32)
    assert not condition(Window(0, silence, silence), preprocessing, 16000, 16000).any()


def test_band_levels_are_in_decibels_of_full_scale():
    tone = np.sin(2 * np.pi * 1200 * np.arange(160_000) / 32000).astype(np.float32)
    levels, _ = NoiseFloor(32000, 2.5).measure(tone)
    assert levels.argmax() == 8
    assert levels.max() == pytest.approx(-3, abs=0.1)


def test_steady_noise_is_quiet_and_a_long_low_howl_is_active_throughout():
    samples, time = noise(32000 * 90) * 0.1, np.arange(32000 * 30) / 32000
    samples[32000 * 40 : 32000 * 70] += 0.005 * np.sin(2 * np.pi * 300 * time)
    rows = bittern.embed_array(bittern.load_encoder("logmel"), samples, 32000)
    howling = (rows.offset > 35) & (rows.offset < 70)
    assert (rows.activity[howling] > ACTIVE_DB).all()
    assert (rows.activity[~howling] < ACTIVE_DB).all()


def test_skipped_windows_leave_gaps_that_account_for_the_rest():
    encoder, samples = bittern.load_encoder("logmel"), noise(32000 * 150) * 0.04
    samples[32000 * 90 : 32000 * 105] += sound(15, 32000) * 0.5
    plan = Plan(encoder, 80_000, skip_quiet=True)
    batches = list(Track(plan, 32000, 0, plan.noise_floor()).whole([samples[:, None]]))
    starts = [start for batch in batches for start in batch.starts]
    assert {0, 60 * 32000, 95 * 32000, 120 * 32000} <= set(starts)
    assert len(starts) < 15
    covered = np.zeros(len(samples), int)
    for start in starts:
        covered[start : start + 160_000] = 1
    for start, stop, _ in (gap for batch in batches for gap in batch.gaps):
        covered[start:stop] += 1
    assert (covered == 1).all()
