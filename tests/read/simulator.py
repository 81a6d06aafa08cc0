"""A seeded machine that writes its own trace, and keeps the truth of all that it did.

Threads are generators, which yield wherever another CPU may act or they may be preempted. Every
event has a time of its own, which is even, so a span's edges at odd times fall between events.
Each thread has a name of its own for life; ids, addresses and namespaces are used again and again.
"""
import random
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field
from itertools import count

from read.made import Hex, WispTrace, by

HOST_NAMESPACE = 0xeffffffc
O_CLOEXEC = 0o2000000
STATE_BITS = {"runnable": 0, "sleep": 1, "lock": 1, "disk": 2, "dead": 16}
LOCKS = [0x1000, 0x2000]
SHARED_LOCK = 0x3000

Stretch = namedtuple("Stretch", "begin end thread what detail", defaults=[None])


@dataclass(eq=False)
class Process:
    namespace: int
    parent: "Process"
    leader: "Thread" = None
    pid: int = 0
    vpid: int = 0
    living: int = 0
    files: dict = field(default_factory=dict)
    blocks: dict = field(default_factory=dict)
    locks: dict = field(default_factory=lambda: defaultdict(Lock))


@dataclass(eq=False)
class Lock:
    holders: dict = field(default_factory=dict)
    is_shared: bool = False
    waiters: list = field(default_factory=list)


@dataclass(eq=False)
class Thread:
    name: str
    process: Process
    tid: int
    vtid: int
    state: str = None
    since: int = None
    cpu: int = None
    script: object = None
    exiting: bool = False
    calls: list = field(default_factory=list)


class Machine:
    """`truth` has lists of Stretch by subject, and `written` the events that the trace has."""

    def __init__(self, folder, seed, host, start=0, holes=False, tells_inner_ids=True):
        self.chance, self.host, self.now = random.Random(f"{seed} {host}"), host, start
        self.has_holes, self.tells_inner_ids = holes, tells_inner_ids
        self.kernel = WispTrace(folder / host / "kernel", host)
        self.user = WispTrace(folder / host / "ust", host, "ust", coverage=[
            {"from": 0, "rules": [{"events": "*"}]}])
        for event in ("entry_close", "exit_dup3", "exit_execve", "entry_futex", "exit_futex"):
            self.kernel.number_of(f"syscall_{event}", {}, {})  # Enabled, even if none comes.
        self.kernel.number_of("sched_process_exit", {}, {})
        self.running = [None] * self.chance.randint(2, 4)
        self.runnable, self.sleepers, self.on_disk = [], [], []
        self.threads, self.numbers = {}, count(1)
        self.used = set()  # (namespace, id); those that end unseen are never used again
        self.losing, self.steady = set(), 0
        self.truth, self.written = defaultdict(list), []

    def write(self, trace, cpu, event, context, fields):
        self.now += 2 * self.chance.randint(1, 500)
        if (trace, cpu) in self.losing:
            trace.number_of(event, context, fields)
            trace.lose(cpu)
            return False
        trace(self.now, event, cpu, context, **fields)
        self.written.append((self.now, event))
        return True

    def emit(self, cpu, event, /, **fields):
        thread = self.running[cpu]
        context = by(thread.tid, thread.name, thread.process.pid) if thread else by(0, "swapper")
        return self.write(self.kernel, cpu, event, context, fields)

    def probe(self, thread, event, /, **fields):
        self.write(self.user, thread.cpu, event, {
            "vpid": thread.process.vpid, "vtid": thread.vtid, "procname": thread.name,
            "pid_ns": thread.process.namespace}, fields)

    def note(self, subject, begin, thread, what, detail=None):
        self.truth[subject].append(Stretch(begin, self.now, thread, what, detail))

    # The scheduler.

    def enter(self, thread, state, waker=None):
        if thread.since is not None:
            self.note("states", thread.since, thread, thread.state, waker or state)
        thread.state, thread.since = state, self.now

    def switch(self, cpu, state="runnable"):
        before = self.running[cpu]
        after = self.runnable.pop(self.chance.randrange(len(self.runnable))) \
            if self.runnable else None
        if not after and state == "runnable":
            return
        self.emit(cpu, "sched_switch", prev_comm=before.name if before else "swapper",
                  prev_tid=before.tid if before else 0, prev_state=STATE_BITS[state],
                  next_comm=after.name if after else "swapper", next_tid=after.tid if after else 0)
        self.running[cpu] = after
        if before:
            self.enter(before, state)
            self.runnable += [before] * (state == "runnable")
        if after:
            self.enter(after, "running")
            after.cpu = cpu

    def wake(self, cpu, thread, interrupt=None, level=0):
        self.emit(cpu, "sched_waking", comm=thread.name, tid=thread.tid, interrupt=level)
        self.enter(thread, "runnable", interrupt or self.running[cpu].name)
        self.runnable.append(thread)

    def block(self, thread, state, queue, token=None):
        queue.append(token or thread)
        self.switch(thread.cpu, state)
        yield

    def interrupt(self, cpu):
        if self.on_disk and self.chance.random() < 0.5:
            thread, request, issued = self.on_disk.pop(self.chance.randrange(len(self.on_disk)))
            self.emit(cpu, "irq_softirq_entry", vec=4)
            self.emit(cpu, "block_rq_complete", **request, error=0)
            self.note("disk", issued, thread, request["sector"])
            self.wake(cpu, thread, "[disk]", 1)
            self.emit(cpu, "irq_softirq_exit", vec=4)
        elif self.sleepers:
            self.emit(cpu, "timer_hrtimer_expire_entry")
            self.wake(cpu, self.sleepers.pop(self.chance.randrange(len(self.sleepers))),
                      "[timer]", 2)
            self.emit(cpu, "timer_hrtimer_expire_exit")
        if self.running[cpu] and self.emit(cpu, "profile:sample"):
            self.note("samples", self.now, self.running[cpu], None)

    def change_holes(self):
        if self.losing and self.chance.random() < 0.03:
            self.losing.remove(self.chance.choice(sorted(
                self.losing, key=lambda hole: (hole[0] is self.user, hole[1]))))
        elif self.has_holes and not self.steady and self.chance.random() < 0.003:
            self.losing.add((self.chance.choice([self.kernel, self.user]),
                             self.chance.randrange(len(self.running))))

    def run(self, steps):
        """Each CPU starts with a thread from before the trace, the first of them the host's."""
        self.emit(0, "lttng_statedump_start")
        for cpu in range(len(self.running)):
            process = Process(HOST_NAMESPACE + (cpu if cpu % 2 else 0), None)
            thread = self.running[cpu] = self.new_thread(process, self.forever)
            thread.state, thread.cpu = "running", cpu
            self.write(self.kernel, 0, "lttng_statedump_process_state", {},
                       dict(tid=thread.tid, pid=thread.tid, ppid=0, name=thread.name))
        for _ in range(steps):
            cpu, dice = self.chance.randrange(len(self.running)), self.chance.random()
            thread = self.running[cpu]
            self.change_holes()
            if dice < 0.12:
                self.interrupt(cpu)
            elif not thread or dice < 0.2 and not thread.exiting:
                self.switch(cpu)
            else:
                next(thread.script, None)
        self.finish()
        return self

    def finish(self):
        self.losing.clear()
        for cpu in range(len(self.running)):
            for trace in (self.kernel, self.user):
                self.write(trace, cpu, "counters:end", {}, {})
        for thread in self.threads.values():
            self.unwind(thread)
            if thread.state != "dead":
                self.enter(thread, "open")
        for process in dict.fromkeys(thread.process for thread in self.threads.values()):
            self.leak(process)
        self.kernel.flush()
        self.user.flush()

    # Lives.

    def new_id(self, namespace, first):
        number = next(number for number in count(first) if (namespace, number) not in self.used)
        self.used.add((namespace, number))
        return number

    def new_thread(self, process, script):
        """Ids in a container are those of other containers' threads, and of the host's."""
        tid = self.new_id(HOST_NAMESPACE, 2)
        vtid = tid if process.namespace == HOST_NAMESPACE else self.new_id(process.namespace, 1)
        thread = Thread(f"{self.host}{next(self.numbers)}", process, tid, vtid)
        if not process.leader:
            process.leader, process.pid, process.vpid = thread, tid, vtid
        process.living += 1
        thread.script = script(thread)
        return self.threads.setdefault(thread.name, thread)

    def inner_ids(self, thread, prefix=""):
        ids = {"vtid": thread.vtid, "vpid": thread.process.vpid, "pid_ns": thread.process.namespace}
        return {prefix + key: value * self.tells_inner_ids for key, value in ids.items()}

    def call(self, thread, name, result=0, during=(), /, **fields):
        self.emit(thread.cpu, f"syscall_entry_{name}", **fields)
        begin = self.now
        if thread.since is None:
            thread.since = begin
        yield
        yield from during
        result = result() if callable(result) else result
        self.emit(thread.cpu, f"syscall_exit_{name}", ret=result)
        self.note("syscalls", begin, thread, name, result)
        return begin

    def spawn(self, parent, process, script):
        def fork():
            if process is not parent.process:
                process.files = dict(parent.process.files)
            child = self.new_thread(process, script)
            self.emit(parent.cpu, "sched_process_fork", child_comm=child.name, child_tid=child.tid,
                      child_pid=process.pid, **self.inner_ids(child, "child_"))
            self.emit(parent.cpu, "sched_wakeup_new", comm=child.name, tid=child.tid)
            self.enter(child, "runnable")
            self.runnable.append(child)
            yield

        yield from self.call(parent, "clone", 1, fork())

    def unwind(self, thread):
        while thread.calls:
            self.leave_function(thread)

    def leak(self, process):
        for time, thread, size in process.blocks.values():
            self.truth["leaks"].append(Stretch(time, time, thread, size))
        process.blocks.clear()

    def exit(self, thread):
        process = thread.process
        seen = self.emit(thread.cpu, "sched_process_exit", tid=thread.tid, **self.inner_ids(thread))
        thread.exiting = True
        self.unwind(thread)
        yield
        process.living -= 1
        self.switch(thread.cpu, "dead")
        free = [(thread.tid, thread.vtid)] * (thread.tid != process.pid)
        if not process.living:
            self.leak(process)
            free.append((process.pid, process.vpid))
        for tid, vtid in free if seen and not self.losing else ():
            self.used -= {(HOST_NAMESPACE, tid), (process.namespace, vtid)}
        yield

    def exec(self, thread):
        """Half of them cannot read their strings until the end."""
        process, leader, old_tid = thread.process, thread.process.leader, thread.tid
        path, late = f"/{self.host}/{next(self.numbers)}", self.chance.random() < 0.5

        def replace():
            while leader is not thread and not leader.exiting:
                yield
            thread.tid, leader.tid, thread.vtid, leader.vtid = (
                leader.tid, thread.tid, leader.vtid, thread.vtid)
            process.leader = thread
            yield
            self.emit(thread.cpu, "sched_process_exec", filename=path, tid=thread.tid,
                      old_tid=old_tid, **self.inner_ids(thread))
            self.note("execs", self.now, thread, path)
            self.unwind(thread)
            self.leak(process)
            process.locks = defaultdict(Lock)
            process.files = {fd: file for fd, file in process.files.items() if not file[1]}
            yield
            if late:
                self.emit(thread.cpu, "syscall_late_execve", filename=path, argv=[path])

        shown = "(fault)" if late else path
        yield from self.call(thread, "execve", 0, replace(), filename=shown, argv=[shown])

    # What threads do.

    def nap(self, thread):
        yield from self.call(thread, "nanosleep", 0, self.block(thread, "sleep", self.sleepers))

    def fail(self, thread):
        yield from self.call(thread, "stat", self.chance.choice([0, -2]))

    def open_file(self, thread):
        files, path = thread.process.files, f"/data/{next(self.numbers)}"
        flags = self.chance.choice([0, O_CLOEXEC])

        def install():
            fd = next(fd for fd in count(3) if fd not in files)
            files[fd] = path, flags
            return fd

        begin = yield from self.call(thread, "openat", install, dfd=-100, filename=path,
                                     flags=flags)
        self.note("files", begin, thread, "openat", path)

    def close_file(self, thread):
        """Only a thread that is alone, so that nobody is reading it."""
        if thread.process.files and thread.process.living == 1:
            fd = self.chance.choice(sorted(thread.process.files))
            del thread.process.files[fd]
            yield from self.call(thread, "close", fd=fd)

    def read_file(self, thread):
        def from_disk():
            request = dict(dev=8 << 20, sector=8 * next(self.numbers), nr_sector=8, rwbs="R")
            self.emit(thread.cpu, "mm_filemap_add_to_page_cache", order=0)
            self.emit(thread.cpu, "block_bio_queue", **request)
            self.emit(self.chance.randrange(len(self.running)), "block_rq_issue", **request)
            yield from self.block(thread, "disk", self.on_disk, (thread, request, self.now))

        if thread.process.files:
            fd, misses = self.chance.choice(sorted(thread.process.files)), self.chance.randint(0, 1)
            path = thread.process.files[fd][0]
            begin = yield from self.call(thread, "read", 4096, from_disk() if misses else (), fd=fd)
            self.note("files", begin, thread, "read", path)
            self.note("pages", self.now, thread, misses)

    def allocate(self, thread):
        blocks = thread.process.blocks
        if blocks and self.chance.random() < 0.5:
            address = self.chance.choice(sorted(blocks))
            del blocks[address]
            self.probe(thread, "libc:free", ptr=Hex(address))
        else:
            address = next(address for address in count(16, 16) if address not in blocks)
            size = self.chance.randint(1, 999)
            self.probe(thread, "libc:malloc", size=size, ptr=Hex(address))
            blocks[address] = self.now, thread, size
            self.note("allocations", self.now, thread, size)
        yield

    def connect(self, thread):
        """The handshake ends in an interrupt, on any CPU."""
        address = self.new_id("sockets", 1)
        socket = dict(skaddr=Hex(address), sport=next(self.numbers), dport=80)
        self.emit(thread.cpu, "inet_sock_set_state", **socket, oldstate=7, newstate=2)
        begin = self.now
        for old, new, what in [(2, 1, "connect"), (1, 7, "close")]:
            yield from self.nap(thread)
            self.emit(self.chance.randrange(len(self.running)), "inet_sock_set_state", **socket,
                      oldstate=old, newstate=new)
            self.note("tcp", begin, thread, what)
        self.used.remove(("sockets", address))

    def hold_lock(self, thread):
        address = self.chance.choice([*LOCKS, SHARED_LOCK])
        lock, place = thread.process.locks[address], self.chance.choice([0xa0, 0xb0])
        reads = address == SHARED_LOCK and self.chance.random() < 0.7
        kind = "mutex" if address != SHARED_LOCK else "rwlock"
        event = "mutex_lock" if kind == "mutex" else "rwlock_rdlock" if reads else "rwlock_wrlock"
        asked = None

        def wait():
            if lock.holders:
                yield from self.block(thread, "lock", lock.waiters)

        while lock.holders and not (reads and lock.is_shared):
            asked = asked or self.now
            yield from self.call(thread, "futex", 0, wait())
        state = self.chance.getstate()
        taken = self.now + 2 * self.chance.randint(1, 500)
        self.chance.setstate(state)
        self.probe(thread, f"pthread:{event}", lock=Hex(address),
                   waited_ns=taken - (asked or taken), status=0, caller=Hex(place + 1))
        self.note("waits", asked or taken, thread, address, lock)
        lock.holders[thread], lock.is_shared = len(self.truth["holds"]), reads
        self.truth["holds"].append(Stretch(taken, None, thread, address, (lock, hex(place))))
        yield
        yield from self.chance.choice([self.nap, self.fail, self.allocate])(thread)
        self.probe(thread, f"pthread:{kind}_unlock", lock=Hex(address))
        index = lock.holders.pop(thread)
        self.truth["holds"][index] = self.truth["holds"][index]._replace(end=self.now)
        while lock.waiters and not lock.holders:
            self.wake(thread.cpu, lock.waiters.pop())

    def leave_function(self, thread):
        name, begin, callees = thread.calls.pop()
        is_outermost = all(name != other[0] for other in thread.calls)
        self.note("calls", begin, thread, name, (is_outermost, callees))
        if thread.calls:
            thread.calls[-1][2].append((begin, self.now))

    def enter_function(self, thread):
        address = self.chance.choice([0x10, 0x20, 0x30])
        self.probe(thread, "function:entry", addr=Hex(address))
        thread.calls.append((hex(address), self.now, []))
        return address

    def function(self, thread):
        address = self.enter_function(thread)
        yield from self.work(thread, 2 if len(thread.calls) < 4 else 0)
        self.probe(thread, "function:return", addr=Hex(address))
        self.leave_function(thread)

    def job(self, thread):
        self.probe(thread, "job:begin")
        begin = self.now
        self.note("job starts", begin, thread, None)
        yield from self.work(thread, 2 if len(thread.calls) < 3 else 0)
        self.probe(thread, "job:end")
        self.note("jobs", begin, thread, None)

    def work(self, thread, most):
        actions = [self.nap, self.fail, self.open_file, self.close_file, self.read_file,
                   self.allocate, self.connect, self.function, self.job, *[self.hold_lock] * 3]
        for _ in range(self.chance.randint(0, most)):
            yield from self.chance.choice(actions)(thread)
            yield

    def worker(self, thread):
        yield from self.work(thread, 10)
        yield from self.exit(thread)

    def usurper(self, thread):
        yield from self.exec(thread)
        self.steady -= 1
        yield from self.worker(thread)

    def main(self, thread):
        """It never returns from its outermost function, and may well end before its threads."""
        if self.chance.random() < 0.5:
            yield from self.exec(thread)
        self.enter_function(thread)
        if self.chance.random() < 0.25 and not self.losing:
            self.steady += 1  # If every sign of the swap of ids is lost, nobody can tell.
            yield from self.spawn(thread, thread.process, self.usurper)
        else:
            for _ in range(self.chance.randint(0, 4)):
                yield from self.spawn(thread, thread.process, self.worker)
            yield from self.work(thread, 5)
        yield from self.exit(thread)

    def forever(self, thread):
        yield from self.job(thread)
        while True:
            if sum(each.state != "dead" for each in self.threads.values()) < 10:
                namespace = thread.process.namespace
                if namespace == HOST_NAMESPACE:
                    namespace += self.chance.choice([0, 10, 11])
                yield from self.spawn(thread, Process(namespace, thread.process), self.main)
            yield from self.work(thread, 2)
            yield from self.nap(thread)
