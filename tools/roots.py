"""Throwaway Debian roots, whose mounts exist only in namespaces that end with each command."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools import harness
from tools.arm import cpuinfo

PACKAGES = "systemd,dbus,sudo,curl,ca-certificates,python3"
NETWORK_FILES = "etc/hosts", "etc/resolv.conf", "etc/ssl/certs/ca-certificates.crt"
LOCAL_AUTHORITIES = "usr/local/share/ca-certificates"
ARM_CPU = "cortex-a72"
ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "C.UTF-8",
    "PIP_CERT": f"/{NETWORK_FILES[-1]}",
    "QEMU_CPU": ARM_CPU,
}
MOUNT = "mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys"
# Since Linux 6.7 a user namespace has its own binfmt_misc, so the host's is left alone.
EMULATE = """mount -t binfmt_misc none proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >proc/sys/fs/binfmt_misc/register
    mount --bind cpuinfo proc/cpuinfo"""


def run(*command, ok=True, **options):
    """Gives all that the command printed."""
    options |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(list(map(str, command)), text=True, timeout=3600, **options)
    assert (done.returncode == 0) == ok, f"{command[-1]}\n{done.stdout}"
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


@contextmanager
def user_namespace():
    """Gives the words that enter it. Every id in it is the same as outside."""
    with harness.Process(["unshare", "--user", "cat"], stdin=subprocess.PIPE) as holder:
        process = Path(f"/proc/{holder.pid}")
        harness.wait_until(lambda: not (process / "uid_map").read_text())
        for name in ("uid_map", "gid_map"):
            (process / name).write_text("0 0 65536")
        yield "nsenter", "--user", "--target", holder.pid


class Root:
    def __init__(self, path, arch="amd64"):
        self.path, self.emulated, self._init = path, arch == "arm64", None

    def bootstrap(self):
        foreign = ["--foreign", "--arch=arm64"] if self.emulated else []
        run(
            "debootstrap",
            *foreign,
            "--variant=minbase",
            f"--include={PACKAGES}",
            "bookworm",
            self.path,
        )
        if self.emulated:
            (self.path / "cpuinfo").write_text(cpuinfo(ARM_CPU))
            self.sh("container=lxc /debootstrap/debootstrap --second-stage")
            # Or under sudo it is qemu's most advanced CPU, on which both runtimes give nonsense.
            (self.path / "etc/sudoers.d/qemu").write_text("Defaults env_keep += QEMU_CPU\n")
        for name in NETWORK_FILES:
            shutil.copy(Path("/", name), self.path / name)
        shutil.copytree(f"/{LOCAL_AUTHORITIES}", self.path / LOCAL_AUTHORITIES, dirs_exist_ok=True)
        return self

    def sh(self, script, *, online=False, ok=True):
        shell = "sh", "-ec", script
        if self._init:
            enter = "nsenter", "--all", "--root", "--wd", "--target", self._init
            return run(*enter, *shell, env=ENVIRONMENT, ok=ok)
        with ExitStack() as stack:
            enter = stack.enter_context(user_namespace()) if self.emulated else ()
            apart = "unshare", "--mount", "--pid", "--kill-child", *(() if online else ["--net"])
            setup = f'{MOUNT}\n{EMULATE if self.emulated else ""}\nexec chroot . "$@"'
            command = *enter, *apart, "sh", "-ec", setup, "sh", *shell
            return run(*command, cwd=self.path, env=ENVIRONMENT, ok=ok)

    @contextmanager
    def booted(self):
        """Under its own systemd, with no network but its own loopback."""
        alone = "--register=no", "--keep-unit", "--private-network", "--link-journal=no"
        command = "systemd-nspawn", "--boot", *alone, "--directory", self.path
        with harness.Process(["unshare", "--mount", *command]) as container:
            try:
                container.said("multi-user.target")
                children = Path(f"/proc/{container.pid}/task/{container.pid}/children")
                self._init = int(children.read_text())
                yield
            finally:
                self._init = None
                container.terminate()
                container.wait(120)

    def megabytes(self, folder):
        return int(run("du", "-sB1", self.path / folder).split()[0]) / 1e6
