"""docs/cli.md, and the templates' READMEs."""

import io
import re
import shlex
import sys

import pytest
import typer

from tests.cli.running import ROOT, run
from worldstore.cli.commands import app

MANUAL = (ROOT / "docs/cli.md").read_text()
PROGRAM = typer.main.get_command(app)


def run_examples(page, monkeypatch):
    """In this process, since a shell would start Python for every line. Gives all that they print."""
    printed = ""
    for line in "".join(re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)).splitlines():
        words = shlex.split(line)
        if words[0] == "cd":
            monkeypatch.chdir(words[1])
            continue
        if words[0] == "echo":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(words[1].encode())))
            words = words[words.index("|") + 1 :]
        done = run(*words[1:])
        assert (words[0], done.status) == ("worldstore", 0), f"{line}\n{done.err}"
        printed += done.out
    return printed


def flags(command):
    own = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("--")}
    return own.union(*map(flags, getattr(command, "commands", {}).values()))


def mentioned(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def section(title):
    return MANUAL.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize("name", PROGRAM.commands)
def test_every_command_has_a_section_with_its_flags(name):
    assert f"`worldstore {name}" in section(name)
    assert all(f"`worldstore {name} {sub}" in section(name) for sub in getattr(PROGRAM.commands[name], "commands", ()))
    assert flags(PROGRAM.commands[name]) <= mentioned(section(name) + section("Which world"))


def test_the_manual_has_the_programs_flags_and_no_others():
    assert mentioned(MANUAL) == {"--help"}.union(flags(PROGRAM), *map(flags, PROGRAM.commands.values()))


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "\n2\n5\n" in run_examples(MANUAL, monkeypatch)


@pytest.mark.parametrize("template", ["minimal", "realm"])
def test_a_templates_examples_run(tmp_path, monkeypatch, template):
    monkeypatch.chdir(tmp_path)
    run("init", ".", "--template", template)
    assert run_examples((tmp_path / "README.md").read_text(), monkeypatch).endswith("No problems found.\n")
