"""One of Debian's kernels in QEMU, running the host's programs on the host's command."""
import lzma
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from guest.kernels import Kernel
from guest.packages import output
from guest.sysroot import SYSROOT
from harness import BUILD, ROOT

PATIENCE = 300  # seconds; only a hang should reach it
DRIVERS = ("virtio_pci", "9pnet_virtio", "9p", "virtio_blk")
TROUBLE = re.compile(r"WARNING:|BUG[: ]|pagealloc:|Oops|Call [Tt]race:|Kernel panic|"
                     r"general protection")
# A busy host stalls the guest's CPUs, so the detectors of stalls are off.
COMMAND_LINE = ("loglevel=5 panic=-1 oops=panic panic_on_warn=1 nowatchdog "
                "rcupdate.rcu_cpu_stall_suppress=1 cryptomgr.notests")
# The first two cost emulation much, and tests nothing. The others make misuse of memory a warning,
# except in the 4 KiB that the kernel takes for each path, which would take long to poison.
CHECKED = "mitigations=off init_on_alloc=0 page_poison=1 slub_debug=FZP;-,names_cache"


@dataclass
class Board:
    qemu: str
    line: str  # the device on which the guest takes its commands
    command_line: str
    root: Path  # has its /usr and its busybox
    build: Path
    make: str = ""


BOARDS = {
    "amd64": Board("qemu-system-x86_64 -cpu max,la57=off", "isa-serial,index=1",
                   "console=ttyS0 line=ttyS1 no_timer_check tsc=reliable clocksource=tsc",
                   Path("/"), BUILD),
    # This CPU signs return addresses, by a method that is cheap to emulate.
    "arm64": Board("qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off",
                   "pci-serial", "console=ttyAMA0 line=ttyS0", SYSROOT, BUILD / "arm64",
                   "CROSS_COMPILE=aarch64-linux-gnu-"),
}


def build_module(kernel):
    """Builds wisp.ko for a guest's kernel, and returns its path."""
    board = BOARDS[kernel.architecture]
    output("make", "-C", ROOT, f"-j{os.cpu_count()}", "kmod", f"KDIR={kernel.headers}",
           f"BUILD={os.path.relpath(board.build, ROOT)}", *board.make.split(),
           env={**os.environ, "MAKEFLAGS": ""})
    return board.build / "kmod" / kernel.release / "wisp.ko"


class Guest:
    """A running guest. Starting one shuts down the one before it.

    It sees /usr, /etc, the source and the build read-only, and `shared` writable, all under the
    host's names. It has loopback, and an empty disk of 256 MiB at /dev/vda. `wisp` is on its
    PATH, and loads the module when it needs it. An arm64 guest has its own /usr and its own build
    under those names.
    """

    current = None

    def __init__(self, kernel=None, cpus=2, memory="1G", qemu=(), command_line=CHECKED):
        if Guest.current:
            Guest.current.close()
        self.kernel = Kernel(kernel or os.environ.get("WISP_GUEST_KERNEL", "6.1"))
        self.board = BOARDS[self.kernel.architecture]
        self.module = build_module(self.kernel)
        self.folder = Path(tempfile.mkdtemp(prefix="wisp-guest-"))
        self.folder.chmod(0o755)
        self.shared = self.folder / "shared"
        self.shared.mkdir()
        self.console = self.folder / "console"
        self.console.touch()
        self.jobs = 0
        self.boot(["-smp", cpus, "-m", memory, *qemu,
                   "-append", f"{self.board.command_line} {COMMAND_LINE} {command_line}"])

    def folders(self):
        """Each host folder that the guest mounts, with its place and whether it is writable."""
        return [(self.board.root / "usr", "/usr", False), ("/etc", "/etc", False),
                (ROOT, ROOT, False), (self.board.build, BUILD, False),
                (self.kernel.modules, f"/lib/modules/{self.kernel.release}", False),
                (self.shared, self.shared, True)]

    def make_initramfs(self):
        tree = self.folder / "initramfs"
        (tree / "modules").mkdir(parents=True)
        (tree / "bin").mkdir()
        (tree / "bin/sh").symlink_to("/busybox")
        shutil.copy(self.board.root / "bin/busybox", tree)
        shutil.copy(ROOT / "tests/guest/init", tree)
        for order, file in enumerate(self.kernel.module_files(*DRIVERS)):
            content = lzma.open(file).read() if file.suffix == ".xz" else file.read_bytes()
            (tree / f"modules/{order:02}.ko").write_bytes(content)
        (tree / "folders").write_text("".join(
            f"folder{number} {'cache=mmap' if writable else 'ro,cache=loose'} {place}\n"
            for number, (_, place, writable) in enumerate(self.folders())))
        output("sh", "-c", "find . | /bin/busybox cpio -o -H newc -R 0:0 >../initramfs.cpio",
               cwd=tree)
        return self.folder / "initramfs.cpio"

    def boot(self, options):
        with open(self.folder / "disk", "wb") as disk:
            disk.truncate(256 << 20)
        self.line, far_end = socket.socketpair()
        # With a thread for each CPU, QEMU 7.2 can run a stale int3 after the kernel has patched it
        # away, which it does whenever a tracepoint is switched.
        accelerator = "kvm" if os.environ.get("WISP_GUEST_KVM") else "tcg,thread=single"
        # setpriv ends the guest even if this process is killed.
        command = ["setpriv", "--pdeathsig", "KILL", *self.board.qemu.split(),
                   "-accel", accelerator, "-nodefaults", "-display", "none", "-no-reboot",
                   "-kernel", self.kernel.image, "-initrd", self.make_initramfs(),
                   "-serial", f"file:{self.console}",
                   "-chardev", f"socket,id=line,fd={far_end.fileno()}",
                   "-device", f"{self.board.line},chardev=line",
                   "-drive", f"file={self.folder}/disk,format=raw,if=virtio,cache=unsafe", *options]
        for number, (folder, _, writable) in enumerate(self.folders()):
            command += ["-virtfs", f"local,path={folder},mount_tag=folder{number},multidevs=remap,"
                        "security_model=none" + ",readonly=on" * (not writable)]
        with far_end:
            self.qemu = subprocess.Popen([str(word) for word in command],
                                         stdin=subprocess.DEVNULL, pass_fds=[far_end.fileno()])
        Guest.current = self
        self.answers = self.line.makefile()
        self.answer("booting", PATIENCE)

    def answer(self, doing, timeout):
        self.line.settimeout(timeout)
        try:
            answer = self.answers.readline()
        except (TimeoutError, ConnectionError):
            answer = ""
        console = self.console.read_text(errors="replace")
        trouble = TROUBLE.search(console)
        if trouble or not answer:
            self.close()
            shown = console[max(trouble.start() - 300, 0):][:6000] if trouble else console[-3000:]
            raise AssertionError(f"the guest {'complained' if trouble else 'hung or died'} "
                                 f"while {doing}\n--- its console:\n{shown}")
        return answer

    def run(self, script, status=0, timeout=PATIENCE, cwd="/tmp"):
        """Runs a script as root under `sh -e`, and checks its status unless that is None.

        What it leaves in the background goes on. A kernel warning or oops fails the caller.
        """
        self.jobs += 1
        job = self.shared / f".job{self.jobs}"
        job.write_text(f"PATH={shlex.quote(str(BUILD))}/bin:$PATH\n"
                       f"cd {shlex.quote(str(cwd))}\n{script}\n")
        self.line.sendall(f"{job}\n".encode())
        returned = int(self.answer(f"running:\n{script}", timeout))
        out, err = (Path(f"{job}.{end}").read_text(errors="replace") for end in ("out", "err"))
        assert status is None or returned == status, \
            f"exited with {returned}, not {status}:\n{script}\n---\n{out[-2000:]}{err[-4000:]}"
        return subprocess.CompletedProcess(script, returned, out, err)

    def new_folder(self):
        """An empty folder that both sides can write."""
        folder = Path(tempfile.mkdtemp(dir=self.shared))
        folder.chmod(0o777)
        return folder

    def close(self):
        Guest.current = None
        self.qemu.kill()
        self.qemu.wait()
        self.answers.close()
        self.line.close()
        shutil.rmtree(self.folder, ignore_errors=True)
