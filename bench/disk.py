"""What the disk takes, and what has reached it."""
import errno
import mmap
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from measure import files_of

BLOCK = 8 << 20
WRITERS = 4


def synced_size(folder: Path) -> tuple[int, float]:
    """The bytes that a folder holds now, and the seconds until they are all on the disk."""
    began, files = time.perf_counter(), files_of(folder)
    size = sum(file.stat().st_size for file in files)
    for file in files:
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
    return size, time.perf_counter() - began


def write_rate(folder: Path, seconds: float, flags: int, huge_pages: bool = False) -> float:
    with tempfile.TemporaryDirectory(dir=folder) as name, \
            mmap.mmap(-1, BLOCK, mmap.MAP_PRIVATE if huge_pages else mmap.MAP_SHARED) as block:
        if huge_pages:
            with suppress(OSError):
                block.madvise(mmap.MADV_HUGEPAGE)
        block.write(os.urandom(BLOCK))  # a virtual disk may skip zeros

        def write(number: int) -> None:
            file = os.open(f"{name}/{number}", os.O_WRONLY | os.O_CREAT | flags)
            while time.perf_counter() < began + seconds:
                os.write(file, block)
            os.close(file)

        began = time.perf_counter()
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(write, range(WRITERS)))
        return synced_size(Path(name))[0] / (time.perf_counter() - began)


def disk_rate(folder: Path, seconds: float, huge_pages: bool = False) -> float:
    """Bytes a second to new files, the better of buffered and direct writes."""
    buffered = write_rate(folder, seconds, 0)
    try:
        return max(buffered, write_rate(folder, seconds, os.O_DIRECT, huge_pages))
    except OSError as error:
        if error.errno != errno.EINVAL:  # which says that the file system has no direct I/O
            raise
        return buffered
