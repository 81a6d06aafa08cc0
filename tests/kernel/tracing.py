"""Recording in the guest, and reading the result on the host."""
import re

import audit
from guest.machine import Guest
from harness import program, run
from measure import count_back

CALLS = program("kernel_calls")
TRACEFS = "/sys/kernel/tracing"


def named(events, name):
    return [event for event in events if event["name"] == name]


def fields(events, name):
    return [event["fields"] for event in named(events, name)]


def discarded(trace):
    """How many events babeltrace2 says were lost."""
    warnings = run("babeltrace2", trace).stderr
    return sum(int(count) for count in re.findall(r"discarded (\d+) event", warnings))


class Tracing:
    """Runs scripts in a folder of their own, with a daemon that takes one way to the kernel."""

    def __init__(self, guest, reader, way):
        self.guest, self.reader, self.way = guest, reader, way
        self.folder = guest.new_folder()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if Guest.current:
            self.sh("wisp destroy --all", status=None)
            audit.check(self.folder)

    def sh(self, script, **options):
        return self.guest.run(f"export WISP_HOME=/tmp/{self.way} WISP_KERNEL={self.way}\n"
                              f"mkdir -p $WISP_HOME\n{script}", cwd=self.folder, **options)

    def refuses(self, arguments):
        line, = self.sh(f"wisp {arguments}", status=1).stderr.splitlines()
        return line

    def events(self, trace="trace", dump=False):
        """What wisp reads in a trace, once babeltrace2 has read as many events."""
        events = self.reader.events(self.folder / trace)
        assert count_back(self.folder / trace) == len(events)
        return [event for event in events
                if dump or not event["name"].startswith("lttng_statedump_")]

    def lost(self, trace="trace"):
        return self.reader.summary(self.folder / trace)["lost"]

    def record(self, arguments, dump=False):
        """The events of one `wisp record`, which must lose none."""
        self.summary = self.sh(f"rm -rf trace; wisp record -o trace {arguments}").stderr
        assert self.lost() == 0
        return self.events(dump=dump)

    def session(self, setup, workload, dump=False):
        """The events of a session that these commands set up, around a workload."""
        self.sh(f"wisp create one -o trace\n{setup}\nwisp start\n{workload}\nwisp destroy")
        return self.events(dump=dump)
