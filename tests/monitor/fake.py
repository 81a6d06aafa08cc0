"""A made-up machine for --root: a folder with proc/ and sys/ whose files a test writes."""
import json
import os

from harness import WISP

CALM = {
    "proc/stat": "cpu  10 0 10 1000 0 0 0 0 0 0\ncpu0 10 0 10 1000 0 0 0 0 0 0\nctxt 5\n",
    "proc/meminfo": "MemTotal: 1000000 kB\nMemFree: 500000 kB\nMemAvailable: 800000 kB\n",
    "proc/loadavg": "0.10 0.20 0.30 1/80 999\n",
}


def process_stat(pid, name, ticks=0, start=100, threads=1, state="S", parent=0, reaped=0):
    """/proc/PID/stat, with the 52 fields of proc(5)."""
    fields = dict.fromkeys(range(4, 53), 0)
    fields |= {4: parent, 8: -1, 14: ticks, 16: reaped, 18: -51, 20: threads, 22: start}
    return f"{pid} ({name}) {state} " + " ".join(map(str, fields.values())) + "\n"


class FakeMachine:
    def __init__(self, wisp, root):
        self.wisp = wisp
        self.root = root
        self.write(CALM)

    def write(self, files):
        """Each file changes at once. None removes it."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            (self.root / "draft").write_bytes(os.fsencode(content))
            (self.root / "draft").replace(path)

    def check(self, *options):
        return self.wisp.json("check", "--root", self.root, "-d", "100ms", *options)

    def samples_across(self, change):
        """The monitor's samples from before a change of files until after it."""
        monitor = self.wisp.spawn(WISP, "monitor", "--json", "--root", self.root, "-i", "100ms")
        samples = [json.loads(monitor.stdout.readline())]
        self.write(change)
        self.write({"proc/sys/fs/file-nr": "777 0 1000\n"})
        while sum(sample["limits"]["files"] == 777 for sample in samples) < 2:
            samples.append(json.loads(monitor.stdout.readline()))
        monitor.terminate()
        self.write({"proc/sys/fs/file-nr": None})
        return samples


def rows(sample, group, **labels):
    found = sample[group] if isinstance(sample[group], list) else [sample[group]]
    return [row for row in found if labels.items() <= row.items()]


def growth(samples, group, field, **labels):
    """What a rate adds up to, or None if it was ever unknown. A percentage gives seconds."""
    rates = [(row[field], sample["sample"]["interval_seconds"])
             for sample in samples for row in rows(sample, group, **labels)]
    if any(rate is None for rate, _ in rates):
        return None
    return sum(rate * seconds for rate, seconds in rates) / (100 if "percent" in field else 1)
