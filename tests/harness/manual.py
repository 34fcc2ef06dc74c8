"""Runs the examples of the manual, and holds their output to what it shows."""

import re

from harness import front_ends, paths

NUMBER = r"(?<![\w`])(?:0x)?(?:[0-9a-fA-F]{8,16}|(?<=0x)[0-9a-fA-F]+|\d+(?:\.\d+)?)\b"
TIER = r"\b(?:tier0|optimized)\b"
# Line numbers are the same in every run.
TOKEN = re.compile(rf"(?P<source>Shop/\w+\.cs(?: @ |:)\d+)|(?P<number>{NUMBER})|(?P<tier>{TIER})|(?P<space> +)|.")
IDENTITY = re.compile(r"0x[0-9a-fA-F]+|[0-9a-fA-F]{12,16}")


def blocks(page, heading, language):
    text = (paths.ROOT / page).read_text()
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    found = re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
    assert found, f"{page} has no example under {heading}"
    return found


def shell(cli, script, folder):
    path = f"{cli.program.parent}:/usr/bin:/bin"
    return front_ends.run(["bash", "-o", "pipefail", "-c", f'cd "$0" && {script}', folder], PATH=path, HOME=str(folder))


class Replay:
    """Counts may differ from the manual's. An address or id that it repeats must repeat in the real output too."""

    def __init__(self, cli, folder, pid):
        self.cli, self.folder, self.pid = cli, folder, pid
        self.real = {}

    def matches(self, shown, line):
        pattern, numbers = r"\s*", []
        for token in TOKEN.finditer(shown.strip()):
            numbers += [token[0]] if token.lastgroup == "number" else []
            pattern += {
                "source": rf"\S*{re.escape(token[0])}",
                "number": r"((?:0x)?[0-9a-fA-F]+(?:\.\d+)?)",
                "tier": r"[\w-]+",
                "space": " +",
                None: re.escape(token[0]),
            }[token.lastgroup]
        if not (match := re.fullmatch(pattern, line.rstrip())):
            return False
        for ours, real in zip(numbers, match.groups(), strict=True):
            if IDENTITY.fullmatch(ours):
                assert self.real.setdefault(int(ours, 16), int(real, 16)) == int(real, 16), line
        return True

    def run(self, command):
        command = command.replace("-p 4242", f"-p {self.pid}")
        command = IDENTITY.sub(lambda word: hex(self.real[int(word[0], 16)]), command)
        transcript = shell(self.cli, command, self.folder)
        assert transcript.status == 0, transcript.output
        return transcript.stdout

    def check(self, block):
        """Three dots stand for any lines, and so does the end."""
        for example in block.split("$ ")[1:]:
            command, *shown = example.splitlines()
            output = self.run(command)
            lines, may_skip = iter(output.splitlines()), False
            for each in shown:
                candidates = lines if may_skip else [next(lines, "")] if each != "..." else []
                assert each == "..." or any(self.matches(each, line) for line in candidates), f"{each}\n\n{output}"
                may_skip = each == "..."
