"""Presses Tab in real shells, and looks at what the line has become."""
import os
import pty
import re
import select

import pytest

from harness import BUILD, PATIENCE, ROOT
from writers import Writer

SCRIPTS = ROOT / "dist/completion"
SHOW, CLEAR = "\x14", "\x05\x15"
BASH = (f". {SCRIPTS}/wisp; "
        r"""bind -x '"\C-t": printf "%s%s%s\n" "<" "<$READLINE_LINE>" ">"'""")
SHELLS = {
    "bash": ("bash --norc -i", BASH),
    "bash-completion": ("bash --norc -i", f". /usr/share/bash-completion/bash_completion; {BASH}"),
    "zsh": ("zsh -fi", f"fpath=({SCRIPTS} $fpath); autoload compinit; compinit -uD; bindkey -e; "
            r"""show() { print -r "<""<$BUFFER>"">"; zle -I }; zle -N show; bindkey '^T' show"""),
}

# What is typed, with what Tab adds after the bar.
LINES = """\
wisp reco|
wisp recor|d
wisp --json enable-ch|annel
wisp help sna|pshot
wisp record --wi|th
wisp record --with mal|loc
wisp record --with=malloc,lo|cks
wisp record --for offc|pu
wisp record --clock mo|notonic
wisp record -t vpid,procn|ame
wisp record --key-file secr|et.key
wisp record --key-file=secr|et.key
wisp record -u shop:x -- wisp-collect|ord
wisp record cat secr|et.key
wisp watch fil|eslow
wisp report offcpu trac|es/
wisp export -f perf|etto
wisp check --ignore hot-t|hread
wisp monitor --show cpu,pres|sure
wisp snapshot add|-output
wisp start fli|ght
wisp start two|\\ words
wisp start flight fli|
wisp view --filter 'a > 1' fli|ght
wisp enable-event -s fli|ght
wisp enable-event -u -s flight -c wi|de
wisp enable-event -u -c wi|
wisp enable-event -u --loglevel WA|RNING
wisp enable-event -u test:co|unt
wisp disable-event -u -s flight shop:o|rder
wisp remove-trigger sl|ow
wisp add-trigger --condition event-|rule-matches
wisp add-trigger --condition event-rule-matches --action stop-session fli|ght
wisp-collectord --key-f|ile
wisp-consumerd --id|le
""".splitlines()


class Shell:
    def __init__(self, wisp, name, folder):
        command, setup = SHELLS[name]
        self.terminal, far_end = pty.openpty()
        wisp.spawn("setsid", "--ctty", *command.split(), stdin=far_end, stdout=far_end,
                   stderr=far_end, cwd=folder,
                   env={"PATH": f"{BUILD}/bin:/usr/bin:/bin", "TERM": "xterm", "HOME": str(folder),
                        "INPUTRC": "/dev/null"})
        os.close(far_end)
        # Keys that come before the line editor has the terminal would not reach it.
        self.press(f"{setup}; PS1='<''<ready>''>'\n", "ready")

    def press(self, keys, awaited, then=""):
        os.write(self.terminal, keys.encode())
        seen = ""
        while not (found := re.search(f"(?s)<<({awaited})>>.*{then}", seen)):
            assert select.select([self.terminal], [], [], PATIENCE)[0], f"no answer after {seen!r}"
            seen += os.read(self.terminal, 65536).decode()
        return found[1]

    def complete(self, typed):
        return self.press(f"{CLEAR}{typed}\t{SHOW}", "(?!ready)[^\n]*?", "<<ready>>").rstrip()


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes(wisp, tmp, name):
    (tmp / "traces").mkdir()
    (tmp / "trace.txt").touch()
    (tmp / "secret.key").touch()
    wisp("create", "flight", "--snapshot")
    wisp("enable-channel", "-u", "wide")
    wisp("enable-event", "-u", "shop:order", "-c", "wide")
    wisp("create", "two words")
    wisp("add-trigger", "--name", "slow", "--condition", "event-rule-matches", "--action", "notify")
    Writer(wisp).do("fire 0")
    shell = Shell(wisp, name, tmp)
    assert [shell.complete(line.split("|")[0]) for line in LINES] == \
        [line.replace("|", "") for line in LINES]
    os.close(shell.terminal)


def test_completing_starts_no_daemon_and_says_nothing_of_that(wisp):
    done = wisp("--complete", "start", "")
    assert (done.stdout, done.stderr) == ("", "")
    assert not wisp.json("daemon", "status", status=1)["running"]
