"""Filters on the kernel's events and on uprobes order large unsigned values rightly."""
import pytest

from .tracing import as_root, record

pytestmark = as_root
VALUES = [5, 2**63 - 1, 2**63, 2**64 - 1]


@pytest.mark.parametrize("expression, kept", [("addr > 5", VALUES[1:]),
                                              ("addr < 0x8000000000000000", VALUES[:2])])
def test_a_system_call_and_a_uprobe_keep_the_same_values(wisp, compiled, expression, kept):
    program = compiled("unmapper.c")
    got = record(wisp, "--syscall=munmap", "-e", f"uprobe:{program}:unmap(addr=arg0:u64, len=arg1)",
                 "--filter", f"{expression} && len == 0", "--", program, *VALUES)
    assert got.values("syscall_entry_munmap", "addr") == kept
    assert got.values("uprobe:unmap", "addr") == kept
