import logging
import re
from datetime import UTC, datetime

import pytest

from bittern.cli.flags import as_flags, settings_from
from bittern.cli.main import COMMANDS, build_parser
from bittern.errors import BitternError
from bittern.logs import LINES_PER_PERIOD, PERIOD_SECONDS, RateLimit
from bittern.settings import FIELDS, load_settings
from bittern.timeline import parse_time
from bittern.zones import parse_zone
from tests.rigs import ROOT


def parsed(*words):
    return settings_from(build_parser(words[0]).parse_args(list(map(str, words))))


def test_flags_override_the_file_whose_paths_are_relative_to_it(tmp_path):
    text = '\ufeffwatch = "cards"\r\nDaily-MB = 20\r\nhop = 1\r\nprecision = "INT8"\r\nchannels=2'
    (tmp_path / "b.toml").write_text(text)
    settings = parsed("gateway", "--config", tmp_path / "b.toml", "--hop", "2.5")
    assert settings.watch == (tmp_path / "cards",)
    assert (settings.daily_mb, settings.hop, settings.precision, settings.channels) == (
        20,
        2.5,
        "int8",
        2,
    )
    assert (
        parsed(
            "gateway", *as_flags(settings, ["watch", "daily_mb", "hop", "precision", "channels"])
        )
        == settings
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("encodr = 'aves'", "did you mean 'encoder'"),
        ("[gateway]\nhop = 1", r"remove the line \[gateway\]"),
        ("hop = 0", "hop is wrong"),
        ("hop = nan", "hop is wrong"),
        ("data = 5", "data is wrong"),
        ("hop = ", "not TOML"),
    ],
)
def test_a_wrong_file_names_the_cause(text, message, tmp_path):
    (tmp_path / "b.toml").write_text(text)
    with pytest.raises(BitternError, match=message):
        load_settings(tmp_path / "b.toml", {})


def test_every_setting_is_a_flag_and_is_in_the_manual(capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            build_parser(command).parse_args([command, "--help"])
    flags = {flag.replace("-", "_") for flag in re.findall(r"--([\w-]+)", capsys.readouterr().out)}
    assert flags >= set(FIELDS)
    assert set(re.findall(r"`(\w+)`", (ROOT / "docs/configuration.md").read_text())) >= set(FIELDS)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("america/new york", -5),
        ("UTC-5", -5),
        ("+10:00", 10),
        ("utc", 0),
        ("UTC+10:30", 10.5),
        ("-0330", -3.5),
    ],
)
def test_zones_as_people_write_them(text, hours):
    assert datetime(2026, 1, 1, tzinfo=parse_zone(text)).utcoffset().total_seconds() == hours * 3600


@pytest.mark.parametrize(
    "text",
    [
        "2026-05-13 18:30",
        "13/05/2026 18:30",
        "5/13/2026 6:30 PM",
        "13 May 2026 18:30",
        "2026-05-13T20:30+02:00",
        "2026-05-13 13:30 UTC-5",
    ],
)
def test_times_as_people_write_them(text):
    assert parse_time(text) == datetime(2026, 5, 13, 18, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text", ["01/02/2026", "May 2026", "18:30", "13/05/26", "soon", "2026-05-13 18:30 BST", "46155"]
)
def test_an_unclear_time_is_refused(text):
    with pytest.raises(BitternError, match="write it as"):
        parse_time(text)


def test_no_fault_floods_the_log():
    now = 0
    limit = RateLimit(lambda: now)

    def passes(*args):
        return limit.filter(
            logging.LogRecord("bittern", logging.ERROR, "", 0, "%s is down", args, None)
        )

    assert [passes("mic"), passes("mic")] == [True, False]
    assert sum(passes(n) for n in range(1000)) == LINES_PER_PERIOD - 1
    now = PERIOD_SECONDS
    assert passes("mic")
