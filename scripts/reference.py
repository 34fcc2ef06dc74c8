#!/usr/bin/env python3
"""Writes docs/reference.md from the command table of a built clrlens."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict, List

Command = Dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "docs/reference.md"
INTRODUCTION = """\
# Command reference

<!-- Written by scripts/reference.py. To change it, change the command's declaration and run that. -->

This is what `clrlens help` shows. Every command also takes `--json` and `--help`. [Commands](commands.md) says how to
run them, and [Coming from SOS](coming-from-sos.md) how they differ from those of SOS.
"""


def topics() -> Dict[str, List[str]]:
    """Links to each command's sections: those with a heading such as "## `threads` and `setthread`"."""
    links: Dict[str, List[str]] = {}
    for page in sorted(set(REFERENCE.parent.glob("*.md")) - {REFERENCE}):
        text = page.read_text()
        title = text.split("\n")[0].lstrip("# ")
        for heading in re.findall(r"^#+ (`\w+`(?: and `\w+`)?)$", text, re.MULTILINE):
            anchor = heading.replace("`", "").replace(" ", "-")
            for name in re.findall(r"`(\w+)`", heading):
                links.setdefault(name, []).append(f"[{title}]({page.name}#{anchor})")
    return links


def prose(text: str) -> str:
    return re.sub(r"[\\`*_<\[|$]", r"\\\g<0>", text)


def code(words: List[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def section(command: Command, links: List[str]) -> List[str]:
    name = command["name"]
    lines = [f"## {name}", "", f"`{command['usage'].replace(' [--json]', '')}`", ""]
    lines += [f"{prose(command['summary'])}.", prose(command["description"]), ""]
    options = [option for option in command["options"] if option["name"] != "--json"]
    if options:
        lines += ["| Option | Effect |", "|---|---|"]
        for option in options:
            forms = [" ".join(filter(None, [form, option["value"]])) for form in [option["name"], *option["aliases"]]]
            lines.append(f"| {code(forms)} | {prose(option['help'])} |")
        lines.append("")
    lines += ["```", *command["examples"], "```", ""]
    aliases = f"Also called {code(command['aliases'])}. " if command["aliases"] else ""
    return [*lines, f"{aliases}More: {', '.join(links)}. JSON: [{name}.json](../schemas/{name}.json).", ""]


def reference(commands: List[Command]) -> str:
    links = topics()
    lines = [INTRODUCTION, "| Command | Purpose |", "|---|---|"]
    lines += [f"| [`{each['name']}`](#{each['name']}) | {prose(each['summary'])} |" for each in commands]
    lines.append("")
    for command in commands:
        if command["name"] not in links:
            sys.exit(f'No page under docs has the heading "## `{command["name"]}`". Add a section on the command.')
        lines += section(command, links[command["name"]])
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is out of date")
    parser.add_argument("program", nargs="?", default=ROOT / "build/bin/clrlens", help="default: build/bin/clrlens")
    arguments = parser.parse_args()
    if not Path(arguments.program).is_file():
        sys.exit(f"{arguments.program} is missing. Build it first.")
    text = reference(json.loads(subprocess.check_output([arguments.program, "help", "--json"]))["commands"])
    if not arguments.check:
        REFERENCE.write_text(text)
    elif REFERENCE.read_text() != text:
        sys.exit("docs/reference.md is out of date. Build, and run scripts/reference.py.")


if __name__ == "__main__":
    main()
