import csv
import os
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bittern.audio.files import AudioFile
from bittern.audio.recorders import compile_pattern, describe, printable
from bittern.errors import BadAudioError, BitternError
from bittern.records import LAST_UTC, TimeSource
from tests.audio.recorder_files import (
    MOTH,
    damaged,
    flac_tagged,
    guano,
    moth_info,
    save,
    wamd,
    wav,
)
from tests.rigs import shared

LONDON = ZoneInfo("Europe/London")


def clock(origin):
    """The start in the notation of expected.csv."""
    if origin.wall_clock is not None:
        return f"{origin.start.replace(tzinfo=None).isoformat()} local"
    return origin.start.isoformat() if origin.start else ""


def test_real_files_give_their_expected_id_time_and_format():
    folder = shared("recorders")
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    refusals = []
    for row in rows:
        origin = describe(folder / row["file"])
        assert (origin.recorder_id, clock(origin)) == (row["recorder_id"], row["start_time"])
        try:
            with AudioFile(folder / row["file"]) as audio:
                found = [audio.rate, audio.channels, sum(map(len, audio.blocks()))]
            assert found == [int(row[key]) for key in ("sample_rate", "channels", "frames")]
        except BadAudioError as error:
            refusals.append(str(error))
    assert len(refusals) == 3
    assert "empty" in refusals[0]
    assert all("Kaleidoscope" in refusal for refusal in refusals[1:])


# name | ARU, starred if a serial | start | position
NAMES = """
5B07C752.WAV | site | 2018-05-25T08:20:34+00:00 |
20200404_102500.WAV | site | 2020-04-04T10:25:00 local |
20240903_202615T.WAV | site | 2024-09-03T20:26:15 local |
20240903/202615T.WAV | site | 2024-09-03T20:26:15 local |
20240903_202615_SYNC.WAV | site | 2024-09-03T20:26:15 local |
pond_20240903_202615_250.WAV | pond | 2024-09-03T20:26:15.250000 local |
242A2604603691DD_20250503_031300.WAV | 242A2604603691DD | 2025-05-03T03:13:00 local |
PILLIGA_20121204_234600.wav | PILLIGA | 2012-12-04T23:46:00 local |
SM304290_0+1_20211001_120004.wav | SM304290* | 2021-10-01T12:00:04 local |
T1-C__0__20170912_181500.wav | T1-C | 2017-09-12T18:15:00 local |
T1-C__1__20170912_181500.wav | T1-C | 2017-09-12T18:15:00 local |
OLONG-CH1_0+1_20171121$143444.wav | OLONG-CH1 | 2017-11-21T14:34:44 local |
S4A03895_20190522_060000.wav | S4A03895* | 2019-05-22T06:00:00 local |
FNQ-RBS_20190102_044802_010.wav | FNQ-RBS | 2019-01-02T04:48:02.010000 local |
Data/SMM215_20231117_095200.wav | SMM215 | 2023-11-17T09:52:00 local |
S5A00032_AC_20260306$154513.wav | S5A00032* | 2026-03-06T15:45:13 local |
20180226_040000_Bar29 [27.2819 90.1361].wav | site | 2018-02-26T04:00:00 local | 27.2819 90.1361
20180226_040000_Bar29 _27.2819 90.1361_.wav | site | 2018-02-26T04:00:00 local | 27.2819 90.1361
20180226_040000_Bar29__27.2819_90.1361_.wav | site | 2018-02-26T04:00:00 local | 27.2819 90.1361
20190422T200000+1000_REC [19.2144 152.8811].flac | site | 2019-04-22T20:00:00+10:00 \
| 19.2144 152.8811
201906 7T095935+1000_REC.flac | site | 2019-06-07T09:59:35+10:00 |
8537_20210614T120000-0300_every1d6x4hrs [+44.72053-062.80072].wav | 8537* \
| 2021-06-14T12:00:00-03:00 | 44.72053 -62.80072
-0000001_20220420T220000+1000_Rec_-27.61822+152.78111.flac | site | 2022-04-20T22:00:00+10:00 \
| -27.61822 152.78111
S20240815T091156.982648+1000_E20240815T091251.967555+1000_-12.34567+78.98102.wav | site \
| 2024-08-15T09:11:56.982648+10:00 | -12.34567 78.98102
SwiftOne_20220719_000000_-0400.wav | site | 2022-07-19T00:00:00-04:00 |
SW07_20220719_000000Z.wav | SW07 | 2022-07-19T00:00:00+00:00 |
671629352.181204100002.wav | 671629352* | 2018-12-04T10:00:02 local |
OWL_123456_2022-07-19_T00-00-00.WAV | 123456 | 2022-07-19T00:00:00 local |
2022-08-30_12-08-00 (1).wav | site | 2022-08-30T12:08:00 local |
2024-05-01T06_00_01.123Z.mp3 | site | 2024-05-01T06:00:01.123000+00:00 |
2024-05-01-birdnet-06:00:00.wav | site | 2024-05-01T06:00:00 local |
2024-05-01-birdnet-RTSP_1-06:00:00.wav | RTSP_1 | 2024-05-01T06:00:00 local |
20240501_060000-0060.wav | site | 2024-05-01T06:00:00 local |
20240231_060000.wav | site | |
54123456.wav | site | |
2024-05-01/Data/data | site | |
2024/05/01/a.wav | site | |
12/a.wav | 12 | |
""".strip().splitlines()


@pytest.mark.parametrize("row", NAMES)
def test_names(tmp_path, row):
    name, aru, start, position = (cell.strip() for cell in row.split("|"))
    origin = describe(save(tmp_path / "site", name, wav()))
    assert (origin.aru + "*" * origin.serial, clock(origin)) == (aru, start)
    assert [origin.latitude, origin.longitude] == ([*map(float, position.split())] or [None] * 2)
    assert origin.written == start[:19]
    assert (origin.time_source == TimeSource.UNKNOWN) == (not start)


@pytest.mark.parametrize(
    ("ending", "offset"),
    [
        (f"by AudioMoth {MOTH} at gain setting 2", "+00:00"),
        (f"(UTC) by AudioMoth {MOTH} at gain setting 2", "+00:00"),
        (f"(UTC-5) by AudioMoth {MOTH} at medium gain setting", "-05:00"),
        (f"(UTC+10:30) by AudioMoth {MOTH} at medium gain", "+10:30"),
        ("(UTC-0:30) during deployment 0123456789ABCDEF at medium gain", "-00:30"),
    ],
)
@pytest.mark.parametrize("place", ["before", "after"])
def test_audiomoth_comments(tmp_path, ending, offset, place):
    data = wav(**{place: moth_info(f"Recorded at 10:25:00 03/04/2020 {ending}")})
    origin = describe(save(tmp_path, "0123456789ABCDEF_20200403_102500.WAV", data), zone=LONDON)
    assert (origin.aru, origin.serial, origin.time_source) == (MOTH, True, TimeSource.HEADER)
    assert clock(origin) == f"2020-04-03T10:25:00{offset}"


def test_firmware_1_2_2_takes_its_time_from_the_name(tmp_path):
    comment = f"Recorded at 09:55:00 03/04/2020 (UTC+9:30) by AudioMoth {MOTH} at gain setting 2"
    origin = describe(save(tmp_path, "20200403_102500.WAV", wav(before=moth_info(comment))))
    assert clock(origin) == "2020-04-03T10:25:00+09:30"


def test_the_id_that_early_audiomoths_share_is_no_id(tmp_path):
    info = moth_info("Recorded at 08:20:34 25/05/2018 by AudioMoth 0FE081F80FE081F0", artist="")
    origin = describe(save(tmp_path, "marsh/5B07C752.WAV", wav(before=info)))
    assert (origin.aru, origin.serial, origin.recorder_id) == ("marsh", False, "0FE081F80FE081F0")


@pytest.mark.parametrize(
    "zone", ["Time zone   : UTC-3:30", "Device time : 2020-01-01 00:00:00 (UTC-3:30)"]
)
@pytest.mark.parametrize(
    ("name", "aru", "ending"),
    [
        ("20200403_102500.WAV", MOTH, "-03:30"),
        ("20200403/20200403_102500T.WAV", MOTH, "-03:30"),
        ("0123456789ABCDEF_20200403_102500.WAV", MOTH, "-03:30"),
        ("242A2604603691DD_20200403_102500.WAV", "242A2604603691DD", " local"),
        ("S4A03895_20200403_102500.wav", "S4A03895", " local"),
        ("other/20200403_102500.WAV", "other", " local"),
    ],
)
def test_config_txt_speaks_only_for_its_own_files(tmp_path, zone, name, aru, ending):
    config = f"Device ID   : {MOTH}\r\nDeployment ID : 0123456789ABCDEF\r\n{zone}\r\n"
    save(tmp_path, "CONFIG.TXT", config.encode())
    origin = describe(save(tmp_path, name, b""), zone=LONDON)
    assert (origin.aru, clock(origin)) == (aru, f"2020-04-03T10:25:00{ending}")


@pytest.mark.parametrize(
    ("written", "start"),
    [
        ("2025-12-25 05:00:00-3:00", "2025-12-25T05:00:00-03:00"),
        ("  2025-12-25T05:00:00+0100", "2025-12-25T05:00:00+01:00"),
        ("2025-12-25 05:00:00.120+10:00\0", "2025-12-25T05:00:00.120000+10:00"),
        ("2025-12-25 05:00:00", "2025-12-25T05:00:00 local"),
        ("2025-12-25 05:00:00+99:00", "2025-12-25T05:00:00 local"),
        ("0000-00-00 00:00:00", ""),
    ],
)
def test_song_meter_headers(tmp_path, written, start):
    for header in (
        guano("Serial: SMA01234", "Loc Position: -33.5 -70.25", f"Timestamp:{written}"),
        wamd({2: b"SMA01234\0", 4: b"POND", 5: written.encode(), 0x14: b"WGS84,33.5,S,70.25,W"}),
    ):
        origin = describe(save(tmp_path, "a.wav", wav(after=header)))
        assert (origin.aru, origin.serial, clock(origin)) == ("SMA01234", True, start)
        assert (origin.latitude, origin.longitude) == (-33.5, -70.25)


def test_an_echo_meter_has_no_serial_and_loses_a_sign_in_wamd(tmp_path):
    headers = wamd({6: b"WGS84,50.7,1.8"}) + guano("Serial: ", "Loc Position:  50.7 -1.8")
    origin = describe(save(tmp_path, "lane/a.wav", wav(after=headers)))
    assert (origin.aru, origin.latitude, origin.longitude) == ("lane", 50.7, -1.8)


@pytest.mark.parametrize(
    "header",
    [
        wamd({2: b"S4A00001", 6: b"WGS84,1.5,N,2.5,E"}, version=2),
        wamd({6: b"WGS84,0.00000,N,0.00000,W"}),
        guano("Serial:00000", "Loc Position:91.0 10.0"),
        guano("Loc Position:nan nan"),
    ],
)
def test_blank_and_impossible_values_are_passed_over(tmp_path, header):
    origin = describe(save(tmp_path, "lane/a.wav", wav(after=header)))
    assert (origin.aru, origin.serial, origin.latitude) == ("lane", False, None)


def test_frontier_labs_tags_beat_the_name(tmp_path):
    data = flac_tagged(
        SensorUid="00008537",
        RecordingStart="2021-06-14T12:00:03.25-0300",
        SensorLocation="+44.72053-062.80072",
    )
    origin = describe(save(tmp_path, "-0000001_20210614T120000-0300_Rec.flac", data))
    assert (origin.aru, clock(origin)) == ("8537", "2021-06-14T12:00:03.250000-03:00")
    assert (origin.latitude, origin.longitude) == (44.72053, -62.80072)
    assert describe(save(tmp_path, "data", data)) == origin


def test_identity_survives_a_stalled_copy_a_new_name_and_another_zone(tmp_path):
    data = wav(after=guano("Serial:S4A03895", "Timestamp:2019-05-22 06:00:00.5-3:00"))
    name = "S4A03895_20190522_060000.wav"
    origins = [describe(save(tmp_path, name, data[:-cut])) for cut in range(1, 99)]
    origins += [describe(save(tmp_path, new, data), zone=LONDON) for new in (name, "owl.wav")]
    assert {(o.aru, o.written) for o in origins} == {("S4A03895", "2019-05-22T06:00:00")}


@pytest.mark.parametrize(
    ("name", "hours_ahead"),
    [
        ("20240331_003000", 0),
        ("20240331_023000", 1),
        ("20241027_013000", 1),
        ("20241027_023000", 0),
    ],
)
def test_a_name_without_a_zone_follows_daylight_saving(tmp_path, name, hours_ahead):
    path = save(tmp_path, f"{name}.wav", wav())
    zoned, assumed = describe(path, zone=LONDON), describe(path)
    assert (zoned.time_source, assumed.time_source) == (TimeSource.NAME, TimeSource.ASSUMED_ZONE)
    assert zoned.wall_clock == assumed.wall_clock == assumed.start.timestamp()
    assert zoned.start.timestamp() == zoned.wall_clock - 3600 * hours_ahead


@pytest.mark.parametrize("name", ["19700101_000500.WAV", "0000012C.WAV", "A_20000101_000000.wav"])
def test_unset_clocks_are_flagged(tmp_path, name):
    origin = describe(save(tmp_path, name, wav()), zone=LONDON)
    assert (origin.time_source, origin.start.month) == (TimeSource.IMPLAUSIBLE, 1)


def test_names_that_are_not_utf8_become_printable(tmp_path):
    path = save(tmp_path, os.fsdecode(b"h\xe9ron" + b"\xff" * 200 + b"/a.wav"), wav())
    assert describe(path).aru == (r"h\xe9ron" + r"\xff" * 200)[:255]
    assert printable(path).endswith(r"\xff/a.wav")
    assert printable("héron") == "héron"


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        describe(tmp_path / "20240101_000000.WAV")


@pytest.mark.parametrize(
    ("pattern", "name", "aru", "start"),
    [
        ("{aru}-%Y%m%d-%H%M%S", "fen-2-20240501-060102.WAV", "fen-2", "2024-05-01T06:01:02 local"),
        ("%d.%m.%y %Hh%M [{aru}].wav", "01.05.24 06h01 [f].wav", "f", "2024-05-01T06:01:00 local"),
        (
            "{aru}/*/%Y%m%d%H%z_*",
            "fen/card/2024050106+0200_7.wav",
            "fen",
            "2024-05-01T06:00:00+02:00",
        ),
        ("{aru}_*", "fen_x_20240501_060102.wav", "fen", "2024-05-01T06:01:02 local"),
        ("{aru}-%Y%m%d", "S4A03895_20240501_060102.wav", "S4A03895", "2024-05-01T06:01:02 local"),
    ],
)
def test_the_users_own_pattern(tmp_path, pattern, name, aru, start):
    origin = describe(save(tmp_path, name, wav()), pattern=compile_pattern(pattern))
    assert (origin.aru, clock(origin)) == (aru, start)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{site}-%Y%m%d", "has '{site}'"),
        ("%Y%m%d%", "has '%'"),
        ("%Y%m%d-%H%m", "month twice"),
        ("{aru}-%H%M%S", "whole date"),
        ("", "whole date"),
    ],
)
def test_a_bad_pattern_names_its_fault(pattern, cause):
    with pytest.raises(BitternError, match=cause):
        compile_pattern(pattern)


@given(
    st.datetimes(datetime(2001, 1, 2), datetime(2099, 1, 1)),  # noqa: DTZ001
    st.integers(-48, 56),
    st.integers(-90_000, 90_000).filter(bool),
    st.integers(-180_000, 180_000),
)
def test_every_header_round_trips(tmp_path_factory, time, quarters, north, east):
    start = time.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    north, east = north / 1000, east / 1000
    compass = f"WGS84,{abs(north)},{'NS'[north < 0]},{abs(east)},{'EW'[east < 0]}"
    moth = moth_info(f"Recorded at {start:%H:%M:%S %d/%m/%Y (%Z)}")
    for data in (
        wav(after=guano(f"Timestamp:{start.isoformat()}", f"Loc Position:{north} {east}")),
        wav(before=wamd({5: str(start).encode(), 6: compass.encode()})),
        wav(before=moth, after=guano(f"Loc Position:{north} {east}")),
        flac_tagged(
            RecordingStart=f"{start:%Y-%m-%dT%H:%M:%S%z}", SensorLocation=f"{north}{east:+}"
        ),
    ):
        origin = describe(save(tmp_path_factory.getbasetemp(), "header.wav", data))
        assert (clock(origin), origin.latitude, origin.longitude) == (
            start.isoformat(),
            north,
            east,
        )


@settings(max_examples=300)
@given(
    st.sampled_from(
        [
            wav(before=moth_info(f"Recorded at 10:25:00 03/04/2020 (UTC+1) by AudioMoth {MOTH}")),
            wav(before=guano("Serial:A1", "Timestamp:2020-04-03T10:25:00Z", "Loc Position:81 170")),
            wav(before=wamd({2: b"A1", 5: b"2020-04-03 10:25:00-3:00", 6: b"WGS84,81,N,170,W"})),
            flac_tagged(SensorUid="1", RecordingStart="20200403T102500+1000", SensorLocation="8+1"),
        ]
    ),
    st.lists(st.tuples(st.integers(0, 150), st.integers(0, 255) | st.integers(48, 57)), max_size=6),
    st.none() | st.integers(0, 600),
    st.text("0123456789_-+T Zé[", max_size=20)
    | st.from_regex(r"20[0-9]{6}_[0-9]{6}", fullmatch=True),
)
def test_any_damage_still_gives_a_valid_origin(tmp_path_factory, data, edits, keep, stem):
    path = save(tmp_path_factory.getbasetemp(), f"{stem}.wav", damaged(data, edits, keep))
    origin = describe(path, zone=LONDON)
    assert 1 <= len(origin.aru.encode().decode()) <= 255
    assert bool(origin.start) == bool(origin.written) == (origin.time_source != TimeSource.UNKNOWN)
    assert not origin.start or abs(origin.start.astimezone(UTC).timestamp()) < LAST_UTC
    assert abs(origin.latitude or 0) <= 90
    assert abs(origin.longitude or 0) <= 180
