"""Types each guide's commands into a shell, and looks for the output that the guide shows.

In a ```console block, a command follows `$ `, or `# ` if it needs root. Each line under it must be
among those that it prints; `…` stands for anything. A block of code whose first line
names a file in a comment is that file.
"""
import os
import re
import shutil
import signal
import socket

import pytest

from harness import BUILD, ROOT, wait_until
from writers import as_root

GUIDES = [ROOT / "README.md", *sorted((ROOT / "doc/guides").glob("*.md"))]
SOMEONE = 61003
# What differs from run to run: spacing, times, sizes, durations, shares and ids.
LOOSE = [" +", r"[\d:]+\.\d{9}", r"\d[\d.]*(?: (?:[KMG]i)?B\b| [num]?s\b|%)", r"cpu\d+",
         r"v[pt]id=\d+"]


def blocks(text):
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)


def steps(text):
    """Each command's prompt, its text, and the lines that it prints."""
    typed = "".join(body for language, body in blocks(text) if language == "console")
    return re.findall(r"^([$#]) ((?:.*\\\n)*.*)\n((?:(?![$#] ).*\n)*)", typed, re.M)


def pattern_of(line):
    def part(found):
        return LOOSE[found.lastindex - 1] if found.lastindex else re.escape(found[0])

    pieces = "|".join(f"({pattern})" for pattern in LOOSE) + "|."
    return ".*".join(re.sub(pieces, part, piece) for piece in line.strip().split("…"))


def missing(shown, printed):
    return [line for line in shown.splitlines()
            if not re.search(f"^ *{pattern_of(line)} *$", printed, re.M)]


def install(prefix):
    """The build, where another user can reach it, and pkg-config finds it."""
    for source in (BUILD / "bin", BUILD / "lib", ROOT / "include"):
        shutil.copytree(source, prefix / source.name, symlinks=True)
    values = {"PREFIX": str(prefix), "LIB": "lib", "RPATH": "-Wl,-rpath,${libdir}", "VERSION": "1"}
    (prefix / "wisp.pc").write_text(
        re.sub(r"@(\w+)@", lambda blank: values[blank[1]], (ROOT / "ust/wisp.pc.in").read_text()))
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": str(prefix)}


def fit_to_this_host(text):
    """A port that is free, and a CPU that is ours."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        text = text.replace("5346", str(server.getsockname()[1]))
    return re.sub(r"(?i)(?<=cpus )0$", str(min(os.sched_getaffinity(0))), text, flags=re.M)


class Shell:
    def __init__(self, wisp, folder, env, **identity):
        self.log = folder.parent / "printed"
        with self.log.open("w") as log:
            self.process = wisp.spawn("bash", env=env, cwd=folder, stdout=log, stderr=log,
                                      start_new_session=True, **identity)

    def type(self, command, shown):
        start = self.log.stat().st_size

        def printed():
            return self.log.read_bytes()[start:].decode(errors="replace")

        print(f"{{ {command}\n}} </dev/null; echo \"[status $?]\"", file=self.process.stdin,
              flush=True)
        status = wait_until(lambda: re.search(r"\[status (\d+)\]\n", printed()), f"{command} ends")
        assert status[1] == "0", f"{command}\n{printed()}"
        if command.endswith("&"):
            wait_until(lambda: not missing(shown, printed()), f"{command} prints {shown}")
        assert not missing(shown, printed()), f"{command}\n{printed()}"

    def close(self):
        self.type("wisp daemon stop || true", "")
        os.killpg(self.process.pid, signal.SIGKILL)


def readings():
    """Each guide as a user, who leaves out the commands for root; and as root, if it has any."""
    for guide in GUIDES:
        yield pytest.param(guide, "$", id=f"{guide.stem}-user")
        if any(prompt == "#" for prompt, *_ in steps(guide.read_text())):
            yield pytest.param(guide, "$#", id=f"{guide.stem}-root", marks=as_root)


@pytest.mark.parametrize("guide, prompts", readings())
def test_a_guide_works_as_written(wisp, tmp, guide, prompts):
    story = steps(fit_to_this_host(guide.read_text()))
    assert story
    folder = tmp / "work"
    folder.mkdir()
    for _, body in blocks("".join(each.read_text() for each in GUIDES)):
        if name := re.match(r"(?:/\*|#) (\w+\.\w+)( \*/)?\n", body):
            (folder / name[1]).write_text(body)
    identity = {}
    if "#" not in prompts and not os.geteuid():
        identity = {"user": SOMEONE, "group": SOMEONE, "extra_groups": ()}
        for each in (folder, wisp.home):
            os.chown(each, SOMEONE, SOMEONE)
    shell = Shell(wisp, folder, {**install(tmp / "usr"), "HOME": str(folder)}, **identity)
    try:
        for prompt, command, shown in story:
            if prompt in prompts:
                shell.type(command, shown)
    finally:
        shell.close()
