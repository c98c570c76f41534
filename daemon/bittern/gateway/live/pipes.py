"""One attempt to read a live source. It is alive only for as long as samples come."""

import fcntl
import os
import re
import select
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote, urlsplit

import numpy as np

from bittern.cores import allow_spare_core
from bittern.errors import BitternError
from bittern.gateway.live import au
from bittern.gateway.live.archive import Samples
from bittern.gateway.live.sources import Source, stdin_layout, within_limits
from bittern.records import GapReason

STALL_SECONDS = {"mic": 10.0, "stream": 20.0, "stdin": 10.0}
BLOCK_SECONDS, BLOCK_BYTES = 0.1, 1 << 15  # half of what a plain pipe holds
PIPE_BYTES = 1 << 20
PROTOCOLS = "pipe,rtsp,rtsps,rtp,srtp,tcp,tls,http,https,crypto"


class SourceError(Exception):
    """This attempt has ended."""

    def __init__(self, problem: str, reason: GapReason = GapReason.SOURCE_DOWN) -> None:
        super().__init__(problem)
        self.reason = reason


class Pipe:
    def __init__(self, audio: int, errors: int | None, stall: float, stop: threading.Event) -> None:
        self._audio, self._stall, self._stop = audio, stall, stop
        self._watched = [audio] if errors is None else [audio, errors]
        self._held, self.complaints = b"", b""
        self.rate, self.channels, self._type = 0, 0, "<i2"

    def read_header(self) -> None:
        self._fill(au.HEADER.size)
        _, offset, _, _, rate, channels = au.HEADER.unpack_from(self._held)
        self._fill(offset)
        self._held, self._type = self._held[offset:], ">i2"
        try:
            self.rate, self.channels = within_limits(rate, channels)
        except BitternError as error:
            raise SourceError(str(error)) from error

    def read(self) -> Samples:
        """Raises EOFError once there is no more."""
        frame = 2 * self.channels
        try:
            self._fill(min(BLOCK_BYTES, frame * round(BLOCK_SECONDS * self.rate)))
        except EOFError:
            if len(self._held) < frame:
                raise
        whole = len(self._held) // frame * frame
        data, self._held = self._held[:whole], self._held[whole:]
        return np.frombuffer(data, self._type).astype(np.int16).reshape(-1, self.channels)

    def _fill(self, size: int) -> None:
        deadline = time.monotonic() + self._stall
        while len(self._held) < size:
            if self._stop.is_set():
                raise SourceError("the gateway is stopping")
            ready = select.select(self._watched, [], [], 0.25)[0]
            for descriptor in reversed(ready):
                data = os.read(descriptor, PIPE_BYTES)
                if descriptor != self._audio:
                    self.complaints = (self.complaints + data)[-8192:]
                    self._watched = self._watched if data else [self._audio]
                elif data:
                    self._held += data
                else:
                    raise EOFError
            if self._audio in ready and self.rate and len(self._held) < size:
                # Until the rest should be there, rather than wake for each small packet.
                time.sleep((size - len(self._held)) / (2 * self.channels * self.rate))
            if self._audio not in ready and time.monotonic() > deadline:
                raise SourceError(f"no audio came for {self._stall:.0f} s")


@contextmanager
def opened(source: Source, stop: threading.Event) -> Iterator[Pipe]:
    if source.kind == "stdin":
        pipe = Pipe(0, None, STALL_SECONDS["stdin"], stop)
        pipe.rate, pipe.channels = stdin_layout(source.target)
        yield pipe
        return
    command, script = _command(source)
    pipes = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipes, stdout=pipes, stderr=pipes, bufsize=0) as child:
        assert child.stdin and child.stdout and child.stderr
        pipe = Pipe(child.stdout.fileno(), child.stderr.fileno(), STALL_SECONDS[source.kind], stop)
        try:
            allow_spare_core(child.pid)
            with suppress(AttributeError, OSError):  # Linux only: seconds of slack for the reader
                fcntl.fcntl(child.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(script.encode())
            pipe.read_header()
            yield pipe
        except EOFError:
            with suppress(subprocess.TimeoutExpired):
                if child.wait(timeout=2) == au.OVERFLOWED:
                    raise SourceError("the card lost samples", GapReason.OVERLOAD) from None
                pipe.complaints += child.stderr.read()
            raise SourceError(last_words(pipe.complaints, source) or "the audio ended") from None
        finally:
            child.kill()


def _command(source: Source) -> tuple[list[str], str]:
    if source.kind == "mic":
        return [sys.executable, "-P", "-m", "bittern.gateway.live.microphone", source.target], ""
    # The address goes in a playlist on standard input, as anyone can read a command line.
    scheme, _, rest = source.target.replace("'", r"'\''").partition(":")
    script = (
        f"ffconcat version 1.0\nfile '{scheme.lower()}:{rest}'\noption analyzeduration 500000\n"
    )
    script += f"option timeout {STALL_SECONDS['stream'] * 2e6:.0f}\n"
    if scheme.lower().startswith("rtsp"):
        script += "option rtsp_transport tcp\noption allowed_media_types audio\n"
    reading = (
        f"-v error -analyzeduration 1 -protocol_whitelist {PROTOCOLS} -f concat -safe 0 -i pipe:0"
    )
    writing = "-map 0:a:0 -map_metadata -1 -c:a pcm_s16be -flush_packets 1 -f au pipe:1"
    return ["ffmpeg", "-nostdin", *reading.split(), *writing.split()], script


def last_words(complaints: bytes, source: Source) -> str:
    """Why a capture process ended, with nothing of its address that could be a secret."""
    lines = complaints.decode(errors="replace").strip().splitlines()
    if source.kind == "mic":
        return "".join(lines[-1:])[:500]
    text = "; ".join(re.sub(r"\[.*? @ 0x\w+\] ", "", line) for line in lines[-3:])
    parts = urlsplit(source.target)
    text = text.replace(source.target, "the stream")
    for secret in filter(None, (parts.password, parts.query, parts.path.strip("/"))):
        text = re.sub(
            rf"(?<!\w)({re.escape(secret)}|{re.escape(unquote(secret))})(?!\w)", "...", text
        )
    return re.sub(r"\w+://\S*@\S*", "the stream", text)[:500]
