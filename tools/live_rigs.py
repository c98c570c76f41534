"""A sound card, an RTSP server and HTTP streams on loopback, each of which can be made to fail."""

import itertools
import os
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bittern.gateway.live import au
from tools.harness import Process, free_port, wait_until

PASSWORD = "s3cret-pass"


class _Rig(ExitStack):
    """Plays a 1 kHz tone."""

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._running = self.enter_context(ExitStack())

    def _start(self, *command, **options):
        return self._running.enter_context(Process(command, **options))

    def kill(self):
        self._running.close()


class SoundCard(_Rig):
    """A private PulseAudio, which PortAudio knows as `pulse`."""

    def __init__(self):
        super().__init__()
        self._socket = self.folder / "native"
        private = {"HOME": str(self.folder), "XDG_RUNTIME_DIR": str(self.folder)}
        self.environment = os.environ | private | {"PULSE_SERVER": f"unix:{self._socket}"}

    def restore(self):
        self._socket.unlink(missing_ok=True)
        modules = (
            "module-null-sink sink_name=forest rate=48000 norewinds=1",
            "module-sine sink=forest frequency=1000",
            f"module-native-protocol-unix socket={self._socket} auth-anonymous=1",
        )
        options = "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"
        self._start("pulseaudio", *options, *(f"--load={m}" for m in modules), env=self.environment)
        wait_until(self._socket.exists)


class RtspServer(_Rig):
    def __init__(self):
        super().__init__()
        self._port = free_port()
        self.url = f"rtsp://ranger:{PASSWORD}@127.0.0.1:{self._port}/forest"
        off = "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        (self.folder / "server.yml").write_text(
            f"{off}rtspAddress: 127.0.0.1:{self._port}\nrtspTransports: [tcp]\n"
            f"paths: {{forest: }}\nauthInternalUsers: [{{user: ranger, pass: {PASSWORD}, "
            "permissions: "
            "[{action: publish}, {action: read}]}]\n"
        )

    def restore(self):
        self.server = self._start("mediamtx", self.folder / "server.yml", cwd=self.folder)
        self.server.said("listener opened", 30)
        tone = "-re -f lavfi -i sine=frequency=1000:sample_rate=16000 -c:a pcm_s16be"
        self._start(
            "ffmpeg", "-nostdin", *tone.split(), "-f", "rtsp", "-rtsp_transport", "tcp", self.url
        )
        self.server.said("is publishing", 30)


class Streams(ThreadingHTTPServer):
    """Loops `sound` in real time, once `together` have connected. Names in `down` get nothing."""

    request_queue_size = 256

    def __init__(self, sound, rate, together=1):
        super().__init__(("127.0.0.1", 0), _Stream)
        self.audio, self.rate, self.down = (sound * 32767).astype(">i2"), rate, set()
        self.gate = threading.Barrier(together, lambda: setattr(self, "began", time.time()))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def flag(self, name):
        return f"--stream={name}=http://127.0.0.1:{self.server_port}/{name}.au"


class _Stream(BaseHTTPRequestHandler):
    def do_GET(self):
        streams, name = self.server, Path(self.path).stem
        if name in streams.down:
            self.send_error(503)
            return
        self.send_response(200)
        self.end_headers()
        streams.gate.wait()
        began, block = streams.began, streams.rate // 50
        with suppress(OSError):
            self.wfile.write(au.header(streams.rate, 1))
            for first in itertools.count(0, block):
                time.sleep(max(0, began + (first + block) / streams.rate - time.time()))
                if name in streams.down:
                    break
                self.wfile.write(streams.audio[first % len(streams.audio) :][:block].tobytes())

    def log_message(self, *_):
        pass
