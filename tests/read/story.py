"""Short stories, as events with exact times, whose every answer is known."""
from read.made import MS, Hex, by

RUNNABLE, ASLEEP, ON_DISK, DEAD = 0, 1, 2, 16
NAMES = {0: "swapper", 10: "client", 20: "server", 30: "<b>&'\"=evil;\x1b[m</script>"}
SYMBOLS = {"vfs_read": 0x1000, "pipe_read": 0x2000, "pipe_write": 0x3000, "futex_wait": 0x4000}
FILE_EVENTS = ["syscall_entry_close", "syscall_exit_dup3", "sched_process_exec"]


class Story:
    """Times are in milliseconds, from `start`."""

    def __init__(self, made, start=0):
        self.made, self.start = made, start

    def __call__(self, time, tid, event, cpu=0, stack=(), /, **fields):
        frames = {"callstack_kernel": [Hex(SYMBOLS[name] + 8) for name in stack]} if stack else {}
        self.made(int((self.start + time) * MS), event, cpu,
                  by(tid, NAMES[tid], **frames), **fields)

    def switch(self, time, before, state, after, cpu=0, stack=()):
        self(time, before, "sched_switch", cpu, stack, prev_comm=NAMES[before], prev_tid=before,
             prev_state=state, next_comm=NAMES[after], next_tid=after)

    def wake(self, time, waker, woken, cpu=0, stack=(), interrupt=0):
        self(time, waker, "sched_waking", cpu, stack, comm=NAMES[woken], tid=woken,
             interrupt=interrupt)

    def call(self, time, until, tid, call, result, **fields):
        self(time, tid, f"syscall_entry_{call}", **fields)
        self(until, tid, f"syscall_exit_{call}", ret=result)

    def enable(self, *events):
        """As the kernel's are, they are declared though none may come."""
        for event in events:
            self.made.number_of(event, {}, {})

    def end(self, time):
        for name, address in SYMBOLS.items():
            self(time, 0, "lttng_statedump_kernel_symbol", addr=Hex(address), size=256, name=name)
        return self.made.flush()


def tell_scheduling(story):
    """The client waits for the server, which waits for the disk; then it waits for a lock."""
    story.switch(0, 0, RUNNABLE, 10)
    story(1, 10, "shop:order", id=1)
    story(2, 10, "syscall_entry_read", fd=3)
    story.switch(3, 10, ASLEEP, 20, stack=["pipe_read", "vfs_read"])
    story.switch(5, 20, ON_DISK, 0)
    story(24, 0, "irq_softirq_entry", vec=4)
    story.wake(25, 0, 20, interrupt=1)
    story(25, 0, "irq_softirq_exit", vec=4)
    story.switch(26, 0, RUNNABLE, 20)
    story.wake(28, 20, 10, stack=["pipe_write"])
    story.switch(35, 20, RUNNABLE, 10)
    story(36, 10, "syscall_exit_read", ret=1)
    story(37, 10, "shop:ship", order=1)
    story(38, 10, "syscall_entry_futex")
    story.switch(39, 10, ASLEEP, 20, stack=["futex_wait"])
    story.wake(43, 20, 10)
    story(44, 20, "sched_process_exit", tid=20)
    story.switch(45, 20, DEAD, 10)
    story(46, 10, "syscall_exit_futex", ret=-110)
    return story.end(50)


def tell_files(story):
    story.call(0, 1, 10, "openat", 3, dfd=-100, filename="/data", flags=0)
    story.call(1, 2, 10, "openat", 4, dfd=3, filename="log", flags=0o2000001)
    story.call(2, 3, 10, "openat", -2, dfd=-100, filename=NAMES[30], flags=0)
    story.call(3, 4, 10, "dup2", 9, oldfd=4, newfd=9)
    story(4, 10, "sched_process_fork", child_tid=20, child_comm="client")
    story.call(5, 6, 10, "close", 0, fd=9)
    story.call(6, 7, 20, "execve", -2, filename="/sbin/server", argv=["server"])
    story(7, 20, "syscall_entry_execve", filename="/bin/server", argv=["server", "a\nb", ""])
    story(8, 20, "sched_process_exec", filename="/bin/server", tid=20, old_tid=20)
    story(8, 20, "syscall_exit_execve", ret=0)
    story.call(10, 40, 20, "fsync", 0, fd=9)
    story.call(40, 70, 20, "write", 5, fd=4)
    story(70, 10, "syscall_entry_read", fd=4)
    story(71, 10, "mm_filemap_add_to_page_cache", order=2)
    story(72, 10, "syscall_exit_read", ret=4096)
    story.call(73, 74, 10, "read", 9 * 4096, fd=4)
    return story.end(80)


def tell_disk(story):
    request = {"dev": 8 << 20, "sector": 64, "nr_sector": 8, "rwbs": "R"}
    story(0, 10, "block_bio_queue", **request)
    story(2, 30, "block_rq_issue", **request)
    story(9, 0, "block_rq_complete", **request, error=-5)
    return story.end(10)


def tell_locks(story):
    lock = {"lock": Hex(0xa0), "status": 0}
    for time, tid, event, waited in [(0, 10, "mutex_lock", 0), (8, 10, "mutex_unlock", 0),
                                     (9, 20, "mutex_lock", 7), (10, 20, "mutex_unlock", 0),
                                     (30, 20, "cond_wait", 20), (32, 20, "mutex_unlock", 0)]:
        story.made((story.start + time) * MS, f"pthread:{event}", 0, by(tid, NAMES[tid], pid=10),
                   **lock, waited_ns=waited * MS)
    return story.end(40)


def tell_script(story):
    """main calls fib twice deep and a generator that yields once; fib allocates."""
    def python(time, event, func, line):
        story(time, 30, f"python:function__{event}", file="app.py", func=func, line=line)

    python(0, "return", "import", 1)
    python(0, "entry", "main", 20)
    python(1, "entry", "fib", 5)
    python(2, "entry", "fib", 5)
    story(2, 30, "libc:malloc", size=100, ptr=Hex(16))
    story(2, 30, "libc:realloc", in_ptr=Hex(16), size=300, ptr=Hex(32))
    story(2, 30, "libc:mmap", length=3 * 4096, ptr=Hex(0x10000))
    python(5, "return", "fib", 6)
    python(7, "return", "fib", 7)
    story(7, 30, "libc:calloc", nmemb=5, size=2, ptr=Hex(48))
    story(7, 30, "libc:free", ptr=Hex(48))
    story(7, 30, "libc:munmap", addr=Hex(0x11000), length=1, ret=0)
    for time, line in [(8, 10), (12, 11)]:
        python(time, "entry", "gen", line)
        python(time + 1, "return", "gen", line + 1)
    return story.end(20)


def tell_samples(story):
    for time, stack in enumerate([["pipe_read", "vfs_read"]] * 3 + [["vfs_read", "vfs_read"]]):
        story(time, 30, "profile:sample", 0, stack)
        story.made((story.start + time) * MS, "counters:cpu", 1, busy_percent=25.0 * time)
    return story.end(5)


def tell_everything(made):
    for number, tell in enumerate([tell_files, tell_disk, tell_locks, tell_script, tell_samples,
                                   tell_scheduling]):
        tell(Story(made, 100 * number))
    return made.path
