"""The commands, as their --help shows them."""
import functools
import re
import shlex

from harness import BUILD, WISP, run

PROGRAMS = ("wisp", "wisp-consumerd", "wisp-collectord")


@functools.cache
def helps():
    """Each command as it is typed, with its help."""
    names = [*PROGRAMS, *(f"wisp {name}" for name in run(WISP, "--list-commands").stdout.split())]
    return {name: run(*f"{BUILD}/bin/{name} --help".split()).stdout for name in names}


def examples(text):
    """The words of each command under "Examples"."""
    lines = text.split("\nExamples:\n")[1].split("\n\n")[0].replace("\\\n", "").splitlines()
    commands = [[]]
    for word in shlex.split(" && ".join(lines)):
        if word == "&&":
            commands.append([])
        elif commands[-1] or "=" not in word:
            commands[-1].append(word)
    return commands


def flags(text):
    """Each spelling of each option, with "=" if it needs a value and "[=]" if it may have one."""
    found = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \S|\[=)?", text, re.M)
    return {name + {"": "", "[=": "[=]"}.get(value, "=")
            for *names, value in found for name in names if name}
