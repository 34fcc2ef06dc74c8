"""The pages that list commands, against the command table and dotnet-dump's."""

import re
import sys

from harness import front_ends, paths, sos

DOCS = paths.ROOT / "docs"
NOT_OFFERED = "not offered"


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def sos_rows(heading):
    """SOS's names, our cell and the note, of each row in a section of coming-from-sos.md."""
    section = (DOCS / "coming-from-sos.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*`) \| (.*) \|(.*)\|$", section, re.MULTILINE)
    return [(quoted(theirs), ours, note) for theirs, ours, note in rows]


def test_the_reference_is_up_to_date(cli):
    done = front_ends.run([sys.executable, paths.ROOT / "scripts/reference.py", "--check", cli.program])
    assert (done.status, done.output) == (0, "")


def test_the_table_has_exactly_the_commands_of_dotnet_dump(zoo10):
    (listing,) = sos.analyze(zoo10.targets["heap"], ["help"])
    lines = re.findall(r"^(\w+(?:, \w+)*)(?: <\w+>)*  +\S", listing, re.MULTILINE)
    theirs = {name.lower() for line in lines for name in line.split(", ")}
    assert sorted(name for names, _, _ in sos_rows("The commands of dotnet-dump") for name in names) == sorted(theirs)


def test_the_table_says_what_clrlens_offers(cli):
    listed = cli("help", "--json").answers[0]["commands"]
    commands = {name: each for each in listed for name in [each["name"], *each["aliases"]]}
    rows = sos_rows("The commands of dotnet-dump") + sos_rows("The commands that SOS has only in lldb")
    assert len(rows) > 70

    def flags(name):
        return {form for option in commands[name]["options"] for form in [option["name"], *option["aliases"]]}

    for names, ours, note in rows:
        offered = {commands[name]["name"] for name in names if name in commands}
        assert set(quoted(ours)) == offered or ours == "`exit`", names
        assert offered or ours in (NOT_OFFERED, "`exit`"), names
        for sentence in re.findall(r"No [^.]*", note):
            lacking = {word.lower() for word in quoted(sentence)}
            assert not lacking & {flag.lower() for name in offered for flag in flags(name)}, names
        for name, *words in map(str.split, quoted(note)):
            assert name not in commands or {word for word in words if word[0] == "-"} <= flags(name), names
