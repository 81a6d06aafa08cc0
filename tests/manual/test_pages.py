"""The pages of the manual lead to one another, and name only what exists."""
import re

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "doc").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    for target in re.findall(r"\]\((?!\w+://)([^)]+)\)", text):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_every_link_leads_somewhere():
    assert [(page.name, path.name, anchor) for page in PAGES for path, anchor in links(page)
            if not path.exists() or anchor and anchor not in anchors(path)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()


def test_every_source_file_that_is_named_exists():
    folders = ("analyze|bench|bpf|collectord|common|consumerd|core|ctl|examples|kmod|monitor|"
               "reader|scripts|tests|ust")
    named = [(page.name, path) for page in PAGES
             for path in re.findall(rf"`((?:{folders})/[a-z0-9_./-]*)`", prose(page))]
    assert named and [each for each in named if not (ROOT / each[1]).exists()] == []
