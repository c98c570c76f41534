from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittern.errors import BitternError
from bittern.gateway.live.archive import Archive
from bittern.gateway.live.clock import SampleClock, WallClock
from bittern.gateway.live.schedule import Schedule
from bittern.gateway.live.stamps import Stamps
from bittern.gateway.live.tape import Tape
from bittern.gateway.outbox import Outbox
from bittern.records import Recording, TimeSource
from bittern.timeline import utc_at

RATE = 1000
OSLO = ZoneInfo("Europe/Oslo")


@given(st.floats(-300e-6, 300e-6), st.integers(0, 99))
def test_time_follows_a_drifting_card_through_jitter_and_never_runs_backwards(drift, seed):
    frames = np.arange(1, 7200) * RATE
    heard = 100 + frames / RATE * (1 + drift)
    arrived = np.maximum.accumulate(
        heard + np.random.default_rng(seed).exponential(0.03, len(heard))
    )
    clock = SampleClock(RATE, 0, frames[0], arrived[0])
    assert all(clock.observe(int(frame), when) for frame, when in zip(frames, arrived, strict=True))
    stamped = utc_at(clock.marks, RATE, frames / RATE)
    assert np.abs(stamped - heard).max() < 0.25
    assert (np.diff(stamped) > 0).all()
    assert len(clock.marks) < 12


@pytest.mark.parametrize("not_before", [-np.inf, 100])
def test_a_burst_on_connecting_is_not_stamped_in_the_future(not_before):
    clock = SampleClock(RATE, not_before, RATE, 100)
    assert all(clock.observe(n * RATE, max(100, 92 + n)) for n in range(2, 200))
    stamped = utc_at(clock.marks, RATE, np.arange(200))
    assert stamped[-1] == pytest.approx(291, abs=0.2)
    assert stamped[0] >= not_before
    assert (np.diff(stamped) > 0).all()


def test_a_link_whose_delay_wanders_adds_few_marks():
    delays = np.random.default_rng(0).uniform(0, 0.4, 2880).repeat(30)
    clock, revisions = SampleClock(RATE, 0, RATE, 1 + delays[0]), set()
    for second, delay in enumerate(delays, 2):
        assert clock.observe(second * RATE, second + delay)
        revisions.add(clock.marks)
    assert len(revisions) < 100


def test_lost_samples_end_a_recording_but_a_late_burst_does_not():
    clock = SampleClock(RATE, 0, RATE, 1)
    assert all(clock.observe(n * RATE, max(n, 38 * (n > 30))) for n in range(2, 100))
    assert not all(clock.observe(n * RATE, n + 5) for n in range(100, 140))


def new_tape(archive, name="a"):
    return Tape(Recording(name * 32, "mic", RATE, 1, 0, live=True), archive, lambda: True)


def test_what_was_stamped_before_the_clock_was_set_is_corrected(tmp_path):
    archive = Archive(tmp_path, 0)
    with Outbox(tmp_path / "outbox.sqlite") as outbox:
        stamps = Stamps(outbox, WallClock(1000, synchronised=False))
        finished, still_open = new_tape(archive, "a"), new_tape(archive, "b")
        finished.marks, still_open.marks = ((0, 10),), ((0, 600),)
        stamps.finish(stamps.stamp(finished))
        assert stamps.stamp(still_open).time_source == TimeSource.UNSYNCHRONISED

        stamps = Stamps(outbox, stamps.wall)  # the daemon may have been restarted meanwhile
        stamps.correct(WallClock(1.8e9, synchronised=True))
        stamps.stamp(still_open)
        stamps.correct(WallClock(5, synchronised=False))
        for name, since_boot in ("a", 10), ("b", 600):
            described = outbox.recording(name * 32)
            assert described.anchors == ((0, 1.8e9 + since_boot),)
            assert (described.time_source, described.revision) == (TimeSource.CLOCK, 1)


@pytest.mark.parametrize("limit", [0, 1e9])
def test_a_reader_that_falls_behind_gets_every_sample_from_the_disk(tmp_path, limit):
    archive = Archive(tmp_path, limit)
    tape, samples = (
        new_tape(archive),
        np.random.default_rng(0).integers(-9999, 9999, (400 * RATE, 1), np.int16),
    )
    for block in np.array_split(samples, 777):
        tape.append(block)
        archive.trim()
    tape.close()
    parts, position = [], 0
    while found := tape.read(position, 7 * RATE):
        assert found[0] == position
        parts.append(found[1])
        position += len(found[1])
    np.testing.assert_array_equal(np.concatenate(parts), samples)
    tape.need_from(None)
    archive.trim()
    assert bool(list(tmp_path.iterdir())) == bool(limit)


def test_with_no_archive_a_reader_that_keeps_up_leaves_nothing_on_the_disk(tmp_path):
    tape = new_tape(Archive(tmp_path, 0))
    for _ in range(200):
        tape.need_from(tape.end)
        tape.append(np.ones((RATE, 1), np.int16))
    tape.close()
    assert not list(tmp_path.iterdir())


def test_the_archive_drops_its_oldest_pieces(tmp_path):
    archive, samples = (
        Archive(tmp_path, 50_000),
        np.random.default_rng(0).integers(-9999, 9999, (10_000, 1), np.int16),
    )
    for number in range(5):
        archive.write("a" * 32, number * 10_000, samples, RATE)
    archive.trim()
    assert Archive(tmp_path, 50_000).read("a" * 32, 0, 10)[0] == 30_000


def hours_on(spans, day, position=(59.9, 10.7), zone=OSLO):
    schedule, midnight = Schedule(spans, zone, *position), datetime(*day, tzinfo=zone).timestamp()
    return [hour for hour in range(24) if schedule.is_on(midnight + 3600 * hour + 1800)]


@pytest.mark.parametrize(
    "span", ["22:00..02:00", "22.00 - 2.00", "10pm to 2 AM", "22:00:00-02:00:00"]
)
def test_a_schedule_by_local_time(span):
    assert hours_on([span], (2026, 7, 1)) == hours_on([span], (2026, 1, 1)) == [0, 1, 22, 23]


def test_a_schedule_by_the_sun():
    assert hours_on(["sunrise..sunset"], (2026, 12, 21)) == [9, 10, 11, 12, 13, 14]
    assert hours_on(["sunrise-1h..sunrise+1h30m"], (2026, 6, 21)) == [3, 4]
    assert hours_on(["sunset..sunrise"], (2026, 6, 21)) == [0, 1, 2, 3, 23]
    assert hours_on(["sunrise..07:00"], (2026, 12, 21)) == []
    auckland = (-36.8, 174.8), ZoneInfo("Pacific/Auckland")
    assert hours_on(["sunrise..09:00"], (2026, 12, 21), *auckland) == [6, 7, 8]


def test_the_polar_day_and_night():
    assert len(hours_on(["sunrise..sunset"], (2026, 6, 21), (78, 15))) == 24
    assert len(hours_on(["sunset..sunrise"], (2026, 12, 21), (78, 15))) == 24
    assert hours_on(["sunrise..sunset"], (2026, 12, 21), (78, 15)) == []


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ("dawn", "not like"),
        ("25:00..3", "not like"),
        ("1..2", "--timezone"),
        ("sunset..sunrise", "--latitude"),
    ],
)
def test_a_schedule_that_cannot_be_followed(span, cause):
    with pytest.raises(BitternError, match=cause):
        Schedule([span], None, None, None)
