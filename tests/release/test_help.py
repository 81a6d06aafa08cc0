"""--help, and the man pages that come from it."""
import re

import pytest

from harness import BUILD, ROOT, run
from release.manual import PROGRAMS, examples, flags, helps


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("man")
    run(ROOT / "dist/man/make-pages", BUILD / "bin", folder, "1.2.3", ROOT)
    return folder


def shown(page):
    return re.sub(".\b", "", run("mandoc", "-T", "ascii", "-O", "width=200", page).stdout)


def test_every_command_has_examples_of_itself_that_parse(wisp):
    for name, text in helps().items():
        typed = name.split()
        own = [words for words in examples(text) if words[:len(typed)] == typed]
        assert own, f"'{name} --help' has no example"
        for words in own:
            # Options are parsed before --help acts, except by add-trigger, which is run instead.
            depth = 2 if words[0] == "wisp" else 1
            dry = [] if name == "wisp add-trigger" else ["--help"]
            wisp.run(BUILD / "bin" / words[0], *words[1:depth], *dry, *words[depth:])


def test_a_slip_in_an_example_would_be_caught(wisp):
    assert "did you mean '--with'" in wisp.refuses("record", "--help", "--wiht", "malloc")


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_program_gives_its_version_and_refuses_slips(wisp, program):
    version = wisp.json("version")["version"]
    assert run(BUILD / "bin" / program, "--version").stdout == f"{program} {version}\n"
    line, = run(BUILD / "bin" / program, "--hepl", status=1).stderr.splitlines()
    assert "did you mean '--help'" in line and f"see '{program} --help'" in line


def test_man_pages_are_clean_and_lead_somewhere(pages):
    every = sorted(pages.glob("man?/*"))
    assert run("mandoc", "-T", "lint", "-W", "warning", *every, status=None).stdout == ""
    for page in every:
        text = shown(page)
        for name, section in re.findall(r"\b(wisp[\w-]*)\(([13])\)", text):
            assert (pages / f"man{section}/{name}.{section}").exists(), f"{page.name}: {name}"
        document, = re.findall(rf"{ROOT}/(\S+\.md)", text)
        assert (ROOT / document).exists(), f"{page.name}: {document}"


def test_a_commands_page_says_all_that_its_help_does(pages):
    for name, text in helps().items():
        page = shown(pages / f"man1/{name.replace(' ', '-')}.1")
        assert all(flag.rstrip("[=]") in page for flag in flags(text)), name
        for line in text.split("\nExamples:\n")[1].split("\n\n")[0].splitlines():
            assert line.strip() in page


def test_each_call_and_macro_has_a_page_that_agrees_with_its_header(pages, tmp):
    exported = run("nm", "-D", "--defined-only", *BUILD.glob("lib/libwisp*.so.1")).stdout
    macros = re.findall(r"^#define (\w+[^_])\(", (ROOT / "include/wisp/probe.h").read_text(), re.M)
    assert {page.stem for page in pages.glob("man3/*")} == \
        {*re.findall(r" T (wisp_\w+)", exported), *macros}
    for page in (page for page in pages.glob("man3/*") if not page.is_symlink()):
        sections = dict(re.findall(r"^([A-Z][A-Z ]+)\n((?: .*\n|\n)+)", shown(page), re.M))
        synopsis = sections["SYNOPSIS"].split("Build with")[0] * (page.stem != "wisp_trace")
        run("gcc", "-Wall", "-Werror", f"-I{ROOT}/include", "-fsyntax-only", "-xc", "-",
            input=synopsis + sections.get("EXAMPLES", ""))
