"""This machine as it is, with every change kept in a folder: a place to install packages."""
import os
import shlex

from harness import run

ENTER = """
mount -t overlay -o lowerdir=/,upperdir=changes,workdir=work overlay root
cd root
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
ln -s /proc/self/fd dev/fd
mkdir -m 1777 dev/shm
exec chroot . sh -ec "$0"
"""


class PrivateRoot:
    def __init__(self, folder):
        self.folder = folder
        self.changes = folder / "changes"
        for name in ("changes", "work", "root"):
            (folder / name).mkdir()

    def run(self, script, uid=0, **options):
        """Its mounts, and whatever it starts, end with the script."""
        if uid:
            script = f"setpriv --reuid={uid} --regid={uid} --clear-groups --reset-env " \
                f"sh -ec {shlex.quote(script)}"
        return run("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, script,
                   cwd=self.folder, timeout=1800, **options,
                   env={**os.environ, "PATH": "/usr/sbin:/usr/bin", "MAKEFLAGS": "", "TMPDIR": "",
                        "DEBIAN_FRONTEND": "noninteractive"}).stdout
