"""Debian's kernels, unpacked into a cache without being installed, and modules built for them."""
import re
import sys
from pathlib import Path

from guest.packages import CACHE, Archive, ForeignArchive, locked, make_merged_root, output, unpack

# Releases rotate in Debian's archive, so each kernel is a pattern and an end of the matches.
# The oldest 6.1 is there because Debian's lttng-modules does not build on later ones.
KERNELS = {
    "6.1": (r"6\.1\.0-\d+-amd64", max),
    "6.12": (r"6\.12\.\d+\+deb12-amd64", max),
    "rt": (r"6\.12\.\d+\+deb12-rt-amd64", max),
    "6.1-rt": (r"6\.1\.0-\d+-rt-amd64", max),
    "6.1-oldest": (r"6\.1\.0-\d+-amd64", min),
    "arm64": (r"6\.1\.0-\d+-arm64", max),
}


def find_release(name, archive):
    pattern, pick = KERNELS[name]
    offered = archive.cache("pkgnames", "linux-headers-6").replace("linux-headers-", "")
    releases = [release for release in offered.split() if re.fullmatch(pattern, release)]
    if not releases:
        raise RuntimeError(f"apt offers no kernel like {pattern}; run apt-get update on Debian 12")
    return pick(releases, key=lambda release: [int(n) for n in re.findall(r"\d+", release)])


class Kernel:
    """One of KERNELS. The first use downloads it."""

    def __init__(self, name):
        if name not in KERNELS:
            raise RuntimeError(f"'{name}' is not a guest kernel; there are: {' '.join(KERNELS)}")
        self.root = CACHE / "kernels" / name
        self.architecture = "arm64" if "arm64" in name else "amd64"
        with locked(self.root):
            if not (self.root / "release").exists():
                self.download(name)
        self.release = (self.root / "release").read_text()
        self.image = self.root / f"boot/vmlinuz-{self.release}"
        self.headers = self.root / f"usr/src/linux-headers-{self.release}"
        self.modules = self.root / "lib/modules" / self.release

    def download(self, name):
        archive = Archive() if self.architecture == "amd64" else ForeignArchive(self.architecture)
        release = find_release(name, archive)
        print(f"Downloading Debian's Linux {release} into {self.root}", file=sys.stderr)
        make_merged_root(self.root, "lib")
        needs = archive.cache("depends", f"linux-headers-{release}")
        unpack([f"linux-image-{release}", f"linux-headers-{release}",
                *re.findall(r"Depends: (linux-headers-\S+)", needs)], self.root, archive)
        unpack(re.findall(r"Depends: (linux-kbuild-\S+)", needs), self.root)  # it runs on the host
        # The headers expect to be installed.
        makefile = self.root / f"usr/src/linux-headers-{release}/Makefile"
        makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {self.root}/usr/src/"))
        output("/sbin/depmod", "-b", self.root, release)
        (self.root / "release").write_text(release)

    def module_files(self, *names):
        """The files of these modules and of what they need, in the order of loading."""
        listed = output("/sbin/modprobe", "-d", self.root, "-S", self.release, "--show-depends",
                        "-a", *names)
        return [Path(file) for file in dict.fromkeys(re.findall(r"^insmod (\S+)", listed, re.M))]


if __name__ == "__main__":
    print(Kernel(sys.argv[1]).headers)
