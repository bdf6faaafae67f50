"""The manual's commands work, its messages exist, and its links lead somewhere."""

import re

from installed import need
from manual import follow, tutorial
from support import BUILD, KBAKE, ROOT


def test_the_tutorial_prints_what_it_shows(project):
    need("sm_80", compiler="toolchain")
    before, _, after = tutorial()
    follow(project, before + after)


def test_every_message_in_troubleshooting_is_one_of_kbakes():
    programs = [KBAKE, BUILD / "lib/libkbake-load-only.so", BUILD / "loader/kbake_worker"]
    programs.append(BUILD / "lib/libkbake-wrap.so")
    texts = b"".join(program.read_bytes() for program in programs)
    _, tables = (ROOT / "docs/troubleshooting.md").read_text().split("\n## ", 1)
    messages = re.findall(r"^\| `(.*?)` \|", tables, re.MULTILINE)
    assert len(messages) > 20
    pieces = [piece.strip() for message in messages for piece in message.split("...")]
    assert [piece for piece in pieces if piece.encode() not in texts] == []


def test_links_lead_to_files_and_headings():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page, name, anchor)
