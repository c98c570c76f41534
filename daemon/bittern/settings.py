"""Every setting: each is a key in the TOML file and, with dashes, a command-line flag."""

import tomllib
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from platformdirs import user_data_path

from bittern.disk import absolute
from bittern.encoders.manifest import Precision
from bittern.errors import BitternError, did_you_mean
from bittern.link.messages import Codec, GatewayName
from bittern.zones import parse_zone

USB = "usb"  # the base is reached by carrying a stick

Positive = Annotated[float, Meta(gt=0, le=1e9)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]


def about(text: str, shown_as: str = "") -> Meta:
    return Meta(description=text, title=shown_as or None)


class Settings(Struct, frozen=True, kw_only=True):
    data: Annotated[Path, about("where Bittern keeps its data", "DIR")] = field(
        default_factory=lambda: user_data_path("bittern")
    )
    reserve_mb: Annotated[Amount, about("disk space to leave free", "MB")] = 200
    publish: Annotated[str | None, about("offer vectors on a PUB socket", "ENDPOINT")] = None
    once: Annotated[bool, about("finish what is there, then exit")] = False

    encoder: Annotated[str, about("an encoder's name, or a manifest file", "NAME")] = "perch"
    model: Annotated[
        Path | None, about("a local copy, a bundle, or your own weights for it", "FILE")
    ] = None
    precision: Annotated[Precision, about("auto takes the fastest faithful variant")] = "auto"
    threads: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None, about("cores to use (default: 75%)", "N")
    ] = None
    hop: Annotated[
        Annotated[float, Meta(ge=0.05, le=3600)] | None,
        about("time between windows (default: half a window)", "SECONDS"),
    ] = None
    raw: Annotated[bool, about("leave levels as recorded; this is another space")] = False
    channels: Annotated[
        Literal["mean", "each"] | Annotated[int, Meta(ge=1, le=32)],
        about("mix the channels, make each an ARU, or take one", "mean|each|N"),
    ] = "mean"
    timezone: Annotated[
        str | None,
        about("the zone of times written with none, such as Europe/Oslo or UTC-5", "ZONE"),
    ] = None
    name_pattern: Annotated[
        str | None, about("your own file names, such as {aru}-%Y%m%d-%H%M%S", "PATTERN")
    ] = None
    skip_quiet: Annotated[bool, about("embed only windows that rise above the noise floor")] = False
    species: Annotated[
        str | None, about("add Perch's top labels, from all classes or a list", "all|FILE")
    ] = None
    top: Annotated[int, Meta(ge=1, le=100), about("how many labels to keep", "K")] = 5
    labels: Annotated[Path | None, about("a local copy of Perch's labels.csv", "FILE")] = None

    watch: Annotated[tuple[Path, ...], about("a folder tree of recordings", "DIR")] = ()
    settle: Annotated[Amount, about("how long a file must stay unchanged", "SECONDS")] = 5
    mic: Annotated[tuple[str, ...], about("a sound card, by part of its name", "[ARU=]NAME")] = ()
    stream: Annotated[tuple[str, ...], about("an RTSP or HTTP audio stream", "[ARU=]URL")] = ()
    stdin: Annotated[
        str | None, about("read 16-bit little-endian PCM", "[ARU=]RATE[xCHANNELS]")
    ] = None
    schedule: Annotated[
        tuple[str, ...], about("when live sources listen, such as sunset-1h..06:00", "FROM..TO")
    ] = ()
    latitude: Annotated[
        Annotated[float, Meta(ge=-90, le=90)] | None, about("of the live sources", "DEGREES")
    ] = None
    longitude: Annotated[
        Annotated[float, Meta(ge=-180, le=180)] | None, about("of the live sources", "DEGREES")
    ] = None
    archive_mb: Annotated[Amount, about("recent live audio to keep", "MB")] = 2000
    spill_minutes: Annotated[Amount, about("how far live audio may fall behind", "MINUTES")] = 60
    withhold_audio: Annotated[bool, about("refuse the base's requests for clips")] = False
    outbox_mb: Annotated[Positive, about("vectors to keep once they need not be", "MB")] = 2000
    base: Annotated[str | None, about("where to send vectors, or usb", "ENDPOINT")] = None
    key: Annotated[Path | None, about("the file from `bittern enrol`", "FILE")] = None
    name: Annotated[GatewayName | None, about("this gateway's, if it has no key", "NAME")] = None
    codec: Annotated[Codec, about("how vectors are sent")] = "int8"
    daily_mb: Annotated[Positive | None, about("the most to send in a UTC day", "MB")] = None
    link_timeout: Annotated[Positive, about("silence that ends a connection", "SECONDS")] = 120

    listen: Annotated[str, about("where gateways connect", "ENDPOINT")] = "tcp://127.0.0.1:5577"
    keep_days: Annotated[
        Annotated[int, Meta(ge=1, le=100_000)] | None,
        about("delete windows and clips this long after they came (default: never)", "DAYS"),
    ] = None
    no_analyse: Annotated[bool, about("do not start the companion")] = False
    analyse_every: Annotated[Positive, about("time between reclusterings", "SECONDS")] = 600
    subtract_background: Annotated[
        bool, about("cluster events less their ARU's running background")
    ] = False
    centre: Annotated[
        Literal["auto", "none", "aru", "site"],
        about("cluster events less their ARU's or site's mean"),
    ] = "auto"
    new_clips_mb: Annotated[Amount, about("audio of new sounds to request in a day", "MB")] = 5

    http: Annotated[
        str | None, about("where the dashboard is (default: 127.0.0.1:8577)", "HOST:PORT|off")
    ] = None
    http_name: Annotated[tuple[str, ...], about("a name that browsers reach it by", "NAME")] = ()
    password_file: Annotated[Path | None, about("holds the password for HTTP", "FILE")] = None
    webhook: Annotated[str | None, about("post problems and detections here", "URL")] = None
    metrics: Annotated[str | None, about("serve /metrics and /health", "HOST:PORT")] = None

    @property
    def zone(self) -> tzinfo | None:
        return parse_zone(self.timezone) if self.timezone else None


def load_settings(config: Path | None, given: dict[str, Any]) -> Settings:
    """`given` overrides the file. Paths in the file are relative to it."""
    values = {}
    for source, folder in (
        (_read(config), config.parent) if config else ({}, Path()),
        (given, Path()),
    ):
        for key, value in source.items():
            values[key] = _convert(key, value, folder)
    return Settings(**values)


def _read(config: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(config.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise BitternError(f"{config} is not TOML saved as UTF-8: {error}") from error
    values = {key.lower().replace("-", "_"): value for key, value in written.items()}
    for key, value in values.items():
        if isinstance(value, dict):
            raise BitternError(f"{config}: settings have no sections; remove the line [{key}]")
        if key not in FIELDS:
            raise BitternError(f"{config}: no setting {key!r}{did_you_mean(key, FIELDS)}")
    return values


FIELDS = {each.name: each for each in msgspec.structs.fields(Settings)}


def _convert(key: str, value: Any, folder: Path) -> Any:
    if isinstance(FIELDS[key].default, tuple) and isinstance(value, str):
        value = [value]
    if key in ("precision", "codec", "channels") and isinstance(value, str):
        value = int(value) if value.isdecimal() else value.lower()
    if value in ("", [""]):
        raise BitternError(f"the setting {key} is empty; give it a value, or remove it")
    if key in ("stdin", "http", "metrics") and isinstance(value, int):
        value = str(value)
    if key == "species" and isinstance(value, str):
        return "all" if value.lower() == "all" else str(folder / Path(value).expanduser())
    try:
        return msgspec.convert(
            value,
            FIELDS[key].type,
            strict=False,
            dec_hook=lambda _, path: absolute(folder / Path(path).expanduser()),
        )
    except msgspec.ValidationError as error:
        raise BitternError(f"the setting {key} is wrong: {error}") from error
