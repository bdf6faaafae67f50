"""Runs the commands of a page of the manual."""

import os
import re

from support import BUILD, ROOT

BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


def tutorial():
    """The text before the step that needs a GPU, that step, and the rest."""
    page = (ROOT / "docs/tutorial.md").read_text()
    return re.fullmatch(r".*?(## 1\. .*)(## \d+\. On a GPU.*?)(## .*)", page, re.DOTALL).groups()


def follow(project, text, **variables):
    """Runs each block in the project's folder. What a text block shows must be printed; ... is anything."""
    for name, folder in [
        ("PATH", BUILD / "bin"),
        ("CPATH", f"{ROOT}/loader/include"),
        ("LIBRARY_PATH", BUILD / "lib"),
        ("LD_LIBRARY_PATH", BUILD / "lib"),
    ]:
        variables[name] = ":".join(filter(None, [str(folder), os.environ.get(name)]))
    blocks = BLOCK.findall(text)
    assert blocks
    for commands, shown in blocks:
        printed = project.run("-ec", f"exec 2>&1\n{commands}", program="sh", env=variables).stdout
        for line in shown.splitlines():
            assert re.search(".*".join(map(re.escape, line.split("..."))), printed), printed


def page(name, **replacements):
    text = (ROOT / "docs" / name).read_text()
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def python_blocks(text):
    return re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
