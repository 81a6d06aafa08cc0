"""Filters on the kernel's events and on uprobes order large unsigned values rightly."""
import pytest

from kernel.conftest import module  # noqa: F401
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


def test_the_module_takes_a_kernel_address_for_large(module):  # noqa: F811
    events = module.session("wisp enable-event -k '*kmalloc' --filter 'call_site > 5'; "
                            "wisp enable-event -k '*kfree' --filter 'call_site < 5'", "ls /proc")
    sites = [(event["name"][-7:], event["fields"]["call_site"] >> 63) for event in events
             if "call_site" in event["fields"]]
    assert set(sites) == {("kmalloc", 1)}
