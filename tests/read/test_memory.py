"""`report memory`, where events come in an awkward order."""
from read.made import Hex
from read.story import Story

PAGE = 4096


def totals(wisp, made):
    report = wisp.json("report", "memory", made.flush())
    return report["allocated_bytes"], report["mapped_bytes"], report["unfreed_bytes"]


def test_a_late_realloc_does_not_free_another_threads_block(wisp, made):
    def event(time, tid, name, **fields):
        made(time, f"libc:{name}", 0, {"vpid": 10, "vtid": tid}, **fields)

    event(0, 10, "free", ptr=Hex(0))
    event(1, 10, "malloc", size=100, ptr=Hex(16))
    event(2, 11, "malloc", size=7, ptr=Hex(16))
    event(3, 10, "realloc", in_ptr=Hex(16), size=3000, ptr=Hex(32))
    assert totals(wisp, made) == (3107, 0, 3007)


def test_a_late_munmap_does_not_take_a_new_mapping(wisp, made):
    story = Story(made)
    story(0, 10, "libc:malloc", size=1, ptr=Hex(0))
    story(1, 10, "libc:mmap", length=4 * PAGE, flags=0, ptr=Hex(16 * PAGE))
    story(2, 10, "libc:mmap", length=PAGE, flags=0, ptr=Hex(17 * PAGE))
    story(3, 10, "libc:mmap", length=PAGE, flags=0, ptr=Hex(19 * PAGE))
    story(4, 10, "libc:munmap", addr=Hex(16 * PAGE), length=4 * PAGE, ret=0)
    story(5, 10, "libc:munmap", addr=Hex(19 * PAGE), length=PAGE, ret=0)
    assert totals(wisp, made) == (0, 6 * PAGE, PAGE)


def test_system_calls_that_move_a_mapping_or_the_heaps_end_count(wisp, made):
    story = Story(made)
    story.call(0, 1, 10, "munmap", 0, addr=Hex(0), len=PAGE)
    story.call(1, 2, 10, "mmap", 16 * PAGE, len=PAGE)
    story.call(3, 4, 10, "mremap", 64 * PAGE, addr=Hex(16 * PAGE), old_len=PAGE, new_len=8 * PAGE,
               flags=1)
    for time, pages in enumerate([100, 132, 116]):
        story.call(5 + time, 5.5 + time, 10, "brk", pages * PAGE, brk=pages * PAGE)
    assert totals(wisp, made) == (None, 41 * PAGE, None)
    assert wisp.json("report", "memory", made.path)["stacks"][0]["unfreed_bytes"] == 24 * PAGE
