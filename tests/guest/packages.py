"""Debian's packages for any architecture, unpacked into a cache without being installed."""
import fcntl
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "wisp"


def output(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-6000:]}")
    return done.stdout


@contextmanager
def locked(folder):
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Archive:
    """What apt offers this host."""

    options = ()

    def get(self, *arguments, **options):
        return output("apt-get", *self.options, *arguments, **options)

    def cache(self, *arguments):
        return output("apt-cache", *self.options, *arguments)


class ForeignArchive(Archive):
    """What the host's Debian mirrors offer an empty machine of another architecture."""

    def __init__(self, architecture):
        self.temporary = tempfile.TemporaryDirectory()
        state = Path(self.temporary.name)
        state.chmod(0o755)
        (state / "lists/partial").mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(output(
            "apt-get", "indextargets", "--format", "deb [signed-by=/usr/share/keyrings/"
            "debian-archive-keyring.gpg] $(REPO_URI) $(RELEASE) $(COMPONENT)",
            "Origin: Debian", "Created-By: Packages"))
        self.options = [word for option in (
            f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
            f"Dir::State={state}", f"Dir::State::status={state}/status", f"Dir::Cache={state}",
            f"Dir::Etc::sourcelist={state}/sources.list", "Dir::Etc::sourceparts=-")
            for word in ("-o", option)]
        self.get("update")


def unpack(packages, folder, archive=Archive()):
    """Keeps the folder's links, such as one from lib to usr/lib."""
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory() as downloads:
        archive.get("download", *packages, cwd=downloads)
        for package in Path(downloads).glob("*.deb"):
            output("bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" | '
                   'tar -x --keep-directory-symlink -C "$1"', package, folder)


def make_merged_root(root, *folders):
    """An empty root, with these folders as links into /usr."""
    shutil.rmtree(root, ignore_errors=True)
    for folder in folders:
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
