"""The kernel's workloads with both tracers' modules, for a machine that cannot load them.

The guest has one CPU under QEMU's -icount, where a nanosecond is one instruction, and runs this
file. Its workloads never leave that CPU idle, so their time is all the instructions that were run,
the daemons' and the collector's too.
"""
import pickle
import shutil
import sys
from pathlib import Path

from measure import BUILD, SHORT, repeats, sized
from pair import both
from recorder import sessions_of, untraced
from trial import Trial
from workload import Dragon, Memcached

WORKLOADS = (Memcached(seconds=sized(0.2)), Dragon(segments=sized(1e7)))
TIMEOUT_S = 3600


def trials() -> list[Trial]:
    from bench_kernel import Guest, lttng_modules  # the guest itself has no need of these

    guest = Guest("6.1-oldest", cpus=1, qemu=["-icount", "shift=0"], command_line="")
    try:
        shutil.copytree(lttng_modules(guest.kernel), guest.shared / "lttng")
        guest.run(f"""
            hostname guest; insmod {guest.module}
            mkfs.ext4 -q /dev/vda; mkdir /disk; modprobe -a crc32c_generic ext4
            mount /dev/vda /disk
            mount --bind {guest.shared}/lttng /lib/modules/$(uname -r)
            export WISP_BUILD={BUILD} SHORT={SHORT:d}
            {sys.executable} {__file__} /disk {repeats(2)} >trials
        """, cwd=guest.shared, timeout=TIMEOUT_S)
        return pickle.loads((guest.shared / "trials").read_bytes())
    finally:
        guest.close()


def main(disk: str, rounds: str) -> None:
    for workload in WORKLOADS:
        untraced(workload)  # waiting for the host's files would pass for instructions
    with both(Path(disk), kernel=True) as sides, sessions_of(*sides) as recorders:
        held = [Trial.hold(workload, recorders, int(rounds)) for workload in WORKLOADS]
    for trial in held:
        trial.note, trial.counted = "guest, modules", True
    sys.stdout.buffer.write(pickle.dumps(held))


if __name__ == "__main__":
    main(*sys.argv[1:])
