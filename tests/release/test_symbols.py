"""The libraries export what their version maps say, and no more."""
import re

import pytest

from harness import BUILD, ROOT, run

STAND_INS = {"vfork", "clone", "syscall", "prctl", "mlockall"}
CONTEXT_CHANGERS = {"pthread_setname_np", "unshare", "setns",
                    *(f"set{which}{kind}id" for which in ("", "e", "re", "res") for kind in "ug")}
LIBRARIES = {"libwisp": ("ust", STAND_INS | CONTEXT_CHANGERS), "libwispctl": ("ctl/lib", set())}


def exported(file):
    listed = run("nm", "-D", "--defined-only", file).stdout
    return set(re.findall(r"^\w+ [^A] (\S+)", listed.replace("@@", "@"), re.M))


def in_map(file):
    text = re.sub(r"(?s)/\*.*?\*/", "", file.read_text())
    return {f"{name}@{node}" for node, body in re.findall(r"([\w.]+) {([^}]*)}", text)
            for name in re.findall(r"(\S+);", body.split("local:")[0])}


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_exported_set_is_the_maps(library):
    folder, unversioned = LIBRARIES[library]
    file = BUILD / f"lib/{library}.so.1"
    assert exported(file) == in_map(ROOT / folder / f"{library}.map") | unversioned
    assert f"soname: [{file.name}]" in run("readelf", "-d", file).stdout


def test_the_static_library_shows_the_same_names():
    listed = run("nm", "--defined-only", "--extern-only", BUILD / "lib/libwisp.a").stdout
    public = {name.split("@")[0] for name in exported(BUILD / "lib/libwisp.so.1")}
    assert set(re.findall(r"^\w+ \w (\w+)$", listed, re.M)) == public - CONTEXT_CHANGERS


def test_each_call_that_a_header_declares_is_exported():
    headers = "".join(file.read_text() for file in (ROOT / "include/wisp").glob("*.h"))
    declared = set(re.findall(r"^(?:\w[^\n=]*[ *])(wisp_\w+[a-z])\(", headers, re.M))
    assert declared == {name.split("@")[0] for library in LIBRARIES
                        for name in exported(BUILD / f"lib/{library}.so.1")
                        if "@" in name and not name.endswith("@WISP_PRIVATE")}


def test_no_call_of_an_earlier_release_is_gone(samples):
    for library in LIBRARIES:
        assert in_map(samples / f"{library}.map") <= exported(BUILD / f"lib/{library}.so.1")


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_package_lists_every_exported_symbol(library):
    listed = re.findall(r"^ (\w+(?:@WISP\w+)?)", (ROOT / f"debian/{library}1.symbols").read_text(),
                        re.M)
    assert {name for name in listed if not name.startswith("WISP")} == \
        exported(BUILD / f"lib/{library}.so.1")
