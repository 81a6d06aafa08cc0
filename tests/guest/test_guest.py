def test_guest_runs_the_hosts_programs_on_its_own_kernel(guest):
    folder = guest.new_folder()
    guest.run("uname -r >release; wisp version; test -b /dev/vda; ping -c1 127.0.0.1", cwd=folder)
    assert (folder / "release").read_text().strip() == guest.kernel.release
