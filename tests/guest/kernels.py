"""Debian's kernels, unpacked into a cache without being installed, and modules built for them."""
import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "wisp/kernels"

# Releases rotate in Debian's archive, so each kernel is a pattern and an end of the matches.
# The oldest 6.1 is there because Debian's lttng-modules does not build on later ones.
KERNELS = {
    "6.1": (r"6\.1\.0-\d+-amd64", max),
    "6.12": (r"6\.12\.\d+\+deb12-amd64", max),
    "rt": (r"6\.12\.\d+\+deb12-rt-amd64", max),
    "6.1-oldest": (r"6\.1\.0-\d+-amd64", min),
}


def output(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-6000:]}")
    return done.stdout


def find_release(name):
    pattern, pick = KERNELS[name]
    offered = output("apt-cache", "pkgnames", "linux-headers-6").replace("linux-headers-", "")
    releases = [release for release in offered.split() if re.fullmatch(pattern, release)]
    if not releases:
        raise RuntimeError(f"apt offers no kernel like {pattern}; run apt-get update on Debian 12")
    return pick(releases, key=lambda release: [int(n) for n in re.findall(r"\d+", release)])


def unpack(packages, folder):
    with tempfile.TemporaryDirectory() as downloads:
        output("apt-get", "download", *packages, cwd=downloads)
        for package in Path(downloads).glob("*.deb"):
            output("dpkg-deb", "-x", package, folder)


class Kernel:
    """One of KERNELS. The first use downloads it."""

    def __init__(self, name):
        if name not in KERNELS:
            raise RuntimeError(f"'{name}' is not a guest kernel; there are: {' '.join(KERNELS)}")
        self.root = CACHE / name
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.root / "release").exists():
                self.download(find_release(name))
        self.release = (self.root / "release").read_text()
        self.image = self.root / f"boot/vmlinuz-{self.release}"
        self.headers = self.root / f"usr/src/linux-headers-{self.release}"
        self.modules = self.root / "lib/modules" / self.release

    def download(self, release):
        print(f"Downloading Debian's Linux {release} into {self.root}", file=sys.stderr)
        shutil.rmtree(self.root, ignore_errors=True)
        needs = output("apt-cache", "depends", f"linux-headers-{release}")
        unpack([f"linux-image-{release}", f"linux-headers-{release}",
                *re.findall(r"Depends: (linux-(?:headers|kbuild)-\S+)", needs)], self.root)
        # The headers expect to be installed, and the modules to be in /lib.
        makefile = self.root / f"usr/src/linux-headers-{release}/Makefile"
        makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {self.root}/usr/src/"))
        if not (self.root / "lib").exists():
            (self.root / "lib").symlink_to("usr/lib")
        output("/sbin/depmod", "-b", self.root, release)
        (self.root / "release").write_text(release)

    def module_files(self, *names):
        """The files of these modules and of what they need, in the order of loading."""
        listed = output("/sbin/modprobe", "-d", self.root, "-S", self.release, "--show-depends",
                        "-a", *names)
        return [Path(file) for file in dict.fromkeys(re.findall(r"^insmod (\S+)", listed, re.M))]


if __name__ == "__main__":
    print(Kernel(sys.argv[1]).headers)
