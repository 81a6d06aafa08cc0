"""Debian for arm64, as much as it takes to build wisp against and to run it in a guest."""
import os
import re
import sys

from guest.packages import CACHE, ForeignArchive, locked, make_merged_root, unpack

SYSROOT = CACHE / "sysroot-arm64"


def make_links_relative():
    """Or the linker would follow them to the host's files."""
    for link in SYSROOT.glob("usr/lib/*/*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = (SYSROOT / link.readlink().relative_to("/").parent).resolve()
            target = os.path.relpath(target / link.readlink().name, link.parent)
            link.unlink()
            link.symlink_to(target)


def provide(packages):
    """Unpacks these and all that they need, unless it has them."""
    listed = SYSROOT / "packages"
    with locked(SYSROOT):
        if listed.exists() and set(packages) <= set(listed.read_text().split()):
            return
        print(f"Downloading Debian's packages for arm64 into {SYSROOT}", file=sys.stderr)
        archive = ForeignArchive("arm64")
        plan = archive.get("install", "--simulate", "--no-install-recommends", *packages)
        make_merged_root(SYSROOT, "bin", "sbin", "lib")
        unpack(re.findall(r"^Inst (\S+)", plan, re.M), SYSROOT, archive)
        make_links_relative()
        listed.write_text("\n".join(packages))


if __name__ == "__main__":
    provide(sys.argv[1:])
    print(SYSROOT)
