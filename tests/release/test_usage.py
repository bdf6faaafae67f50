"""What every command has in common: --help, --json and the exit statuses."""

import re
import subprocess

import pytest
from release_support import KEY, TRUST
from support import KBAKE

OVERVIEW = subprocess.run([KBAKE, "--help"], capture_output=True, text=True, check=True).stdout
COMMANDS = re.findall(r"^  (\w+) ", OVERVIEW, re.MULTILINE)


def test_the_overview_lists_the_commands(project):
    assert {"keygen", "build", "merge", "split", "sign", "cover", "diff", "doctor"} <= set(COMMANDS)
    assert project.run(status=2).stderr == OVERVIEW
    assert "did you mean 'merge'" in project.run("mrege", status=2).stderr
    assert re.fullmatch(r"kbake \d+\.\d+\.\d+\n", project.run("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_json(project, command):
    text = project.run(command, "--help").stdout
    assert text.startswith(f"usage: kbake {command}")
    assert "--json" in text
    assert project.run("help", command).stdout == text


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unknown_option_is_wrong_usage_with_an_error_in_json(project, command):
    assert "--nonsense" in project.json(command, "--nonsense", status=2)["error"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("build kbake.json", "missing --output"),
        ("build kbake.json -o a -j 0", "--jobs takes a whole number"),
        ("build kbake.json -o a -o b", "given twice"),
        ("build kbake.json -o", "-o needs a value"),
        ("build kbake.json --output=", "--output needs a value"),
        ("build kbake.json -o a --strict=1", "--strict takes no value"),
        ("build kbake.json --out a", "did you mean '--output'"),
        ("build kbake.json -o a -qZ", "unknown option '-Z'"),
        ("build kbake.json -o a --slurm-shards 2", "needs --slurm"),
        ("build kbake.json -o a --slurm --shard 1/2", "--shard cannot go with it"),
        ("build kbake.json -o a --slurm --slurm-option build", "takes one word"),
        ("verify a.kba", "missing --trust"),
        ("verify a.kba b.kba --trust key.pub", "unexpected argument 'b.kba'"),
        ("sign a.kba", "missing --key"),
        ("diff a.kba", "missing A.kba B.kba"),
    ],
)
def test_wrong_usage_is_status_2(project, words, cause):
    assert cause in project.run(*words.split(), status=2).stderr


@pytest.mark.parametrize("content", [None, b"", b"not an archive" * 500], ids=["absent", "empty", "text"])
def test_a_file_that_is_no_archive_is_named_with_status_1(project, content):
    if content is not None:
        project.write("x.kba", content)
    for command, *words in [
        ("verify", *TRUST),
        ("list",),
        ("sign", *KEY),
        ("merge", "-o", "out", *TRUST),
        ("split", "-o", "out", "--by", "target", *TRUST),
        ("cover", *TRUST),
        ("diff", "x.kba"),
    ]:
        assert "x.kba" in project.json(command, "x.kba", *words, status=1)["error"]
        assert not (project.dir / "out").exists()


@pytest.mark.parametrize("line_end", ["\n    ", "\r\n", " ", ""])
def test_a_public_key_may_be_indented_or_on_one_line(project, line_end):
    project.build_scale()
    project.write("pasted.pub", "# release\n" + (project.dir / "key.pub").read_text().replace("\n", line_end))
    assert project.json("verify", "a.kba", "--trust", "pasted.pub")["name"] == "test"
