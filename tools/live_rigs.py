"""A sound card and an RTSP server on loopback, each of which can be killed and restored."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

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
