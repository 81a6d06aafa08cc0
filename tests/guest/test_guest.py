def test_guest_runs_the_hosts_programs_on_its_own_kernel(guest):
    folder = guest.new_folder()
    guest.run("uname -r >release; wisp version; test -b /dev/vda; ping -c1 127.0.0.1", cwd=folder)
    assert (folder / "release").read_text().strip() == guest.kernel.release


def test_its_kernel_checks_the_use_of_memory(guest):
    checks = guest.run("cd /sys/kernel/slab/kmalloc-512; cat poison red_zone sanity_checks")
    assert checks.stdout.split() == ["1", "1", "1"]
    guest.run("grep -w page_poison=1 /proc/cmdline; ! dmesg | grep 'Unknown kernel.*page_poison'")


def test_a_script_runs_though_orphans_end_as_it_starts(guest):
    guest.run("while [ ! -e /tmp/enough ]; do kill -CHLD 1; done &")
    try:
        assert [guest.run(f"echo {number}").stdout for number in range(20)] == [
            f"{number}\n" for number in range(20)]
    finally:
        guest.run("touch /tmp/enough")
