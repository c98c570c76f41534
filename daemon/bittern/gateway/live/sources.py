"""Live sources as the user names them."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from bittern.errors import BitternError
from bittern.gateway.live import au
from bittern.settings import Settings

SCHEMES = ("rtsp", "rtsps", "http", "https")


@dataclass(frozen=True)
class Source:
    kind: Literal["mic", "stream", "stdin"]
    aru: str
    target: str = field(repr=False)  # may hold a password


def live_sources(settings: Settings) -> list[Source]:
    sources = []
    for text in settings.mic:
        aru, name = _named(text)
        if name.isdecimal() or not name:
            raise BitternError(
                "give --mic part of the card's name; its number changes between boots"
            )
        sources.append(Source("mic", aru or name, name))
    for text in settings.stream:
        aru, url = _named(text)
        sources.append(Source("stream", aru or _stream_name(url), _checked(url)))
    if settings.stdin:
        aru, layout = _named(settings.stdin)
        stdin_layout(layout)
        sources.append(Source("stdin", aru or "stdin", layout))
    names = [source.aru for source in sources]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise BitternError(f"two live sources are named {twice!r}; put ARU= before each")
    return sources


def _named(text: str) -> tuple[str, str]:
    aru, equals, rest = text.partition("=")
    named = equals and re.fullmatch(r"[\w. -]{1,100}", aru)
    return (aru.strip(), rest.strip()) if named else ("", text.strip())


def _checked(url: str) -> str:
    _stream_name(url)
    if not shutil.which("ffmpeg"):
        raise BitternError("--stream needs ffmpeg 5 or later; install it with `apt install ffmpeg`")
    return url


def _stream_name(url: str) -> str:
    """The host alone, since a path or a query may hold a secret too."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isprintable() and "@" not in parts.path + parts.query + parts.fragment
        if parts.scheme in SCHEMES and parts.hostname and is_plain:
            return f"{parts.hostname}-{parts.port}" if parts.port else parts.hostname
    raise BitternError(
        "--stream takes an rtsp:// or http:// address, with any / ? # or @ in its password "
        "written as %2F, %3F, %23 or %40"
    )


def stdin_layout(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})(?:x(\d{1,3}))?", text.lower())
    if not match:
        raise BitternError(f"--stdin {text} is not a rate and channels, such as 48000 or 48000x2")
    return within_limits(int(match[1]), int(match[2] or 1))


def within_limits(rate: int, channels: int) -> tuple[int, int]:
    if rate not in au.LIVE_RATES or not 1 <= channels <= au.MAX_LIVE_CHANNELS:
        raise BitternError(
            f"live audio may have up to 8 channels at 1 to 384 kHz, not {channels} at {rate} Hz"
        )
    return rate, channels
