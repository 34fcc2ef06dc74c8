"""The command line of the clrlens program."""

import json
import shutil
import subprocess

import pexpect
import pytest
from harness import front_ends, paths


@pytest.fixture
def core(zoo10):
    return zoo10.targets["heap"]


def test_every_way_to_give_a_command(cli, core):
    expected = cli(core, "codeheaps", "--json")
    assert (expected.status, expected.stdout.count("\n"), expected.stderr) == (0, 1, "")
    assert list(json.loads(expected.stdout)) == ["command", "managers", "heaps", "totals", "complete", "warnings"]
    assert cli(core, "-c", "CodeHeaps --json", "-c", "exit", "-c", "eeversion") == expected
    assert cli("--json", core, "-c", "codeheaps") == expected
    assert cli(core, "-c", "codeheaps", "--json") == expected
    assert cli(core, stdin="\ufeff# a script\r\n\r\ncodeheaps --json\r\nquit\r\n") == expected


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["-p"],
        ["-p", "abc", "codeheaps"],
        ["-p", "-1"],
        ["--nonsense"],
        ["codeheaps"],
        ["init"],
        ["init", "windbg"],
        ["gdb"],
        ["some.core", "nonsense"],
        ["some.core", "-c"],
        ["some.core", "-c", "ip2md", "10"],
        ["some.core", "-c", "ip2md '10"],
        ["--search", "/no/such/folder", "some.core", "codeheaps"],
        ["some.core", "--search", "/tmp", "codeheaps"],
    ],
)
def test_wrong_usage(cli, arguments):
    transcript = cli(*arguments)
    assert (transcript.status, transcript.stdout) == (2, "")
    assert transcript.stderr.startswith(("clrlens: ", "Usage: "))


def test_help_needs_no_target_and_every_command_has_examples(cli):
    listing = cli("--help")
    commands = cli("help", "--json").answers[0]["commands"]
    assert listing.status == 0
    assert {"codeheaps", "ip2md", "dumpmd", "dumpmt", "name2ee", "clrmodules", "eeversion", "clrinfo"} < {
        each["name"] for each in commands
    }
    for command in commands:
        assert command["summary"] in listing.stdout
        assert command["examples"][0] in cli("help", command["name"]).stdout


@pytest.mark.parametrize(
    "lines", ["10\n0X2a\n", "10\r\n2A\r\n", "\ufeff10\n\n\n  2a", "10, 2a", "0000000000000010\t0x000000000000002a \n"]
)
def test_addresses_as_people_save_them(cli, core, lines):
    results = cli(core, "ip2md", "-", "--json", stdin=lines).answers[0]["results"]
    assert [each["address"] for each in results] == ["0x10", "0x2a"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("10\n20\nframe\n", "line 3 of the input has 'frame'"),
        ("10\n".encode("utf-16"), "UTF-16"),
        ("1" * 100, "line 1"),
        ("0" * 40 + "1", "line 1"),
    ],
)
def test_malformed_input_is_refused_with_its_line(cli, core, lines, cause):
    transcript = cli(core, "ip2md", "-", stdin=lines)
    assert (transcript.status, transcript.stdout) == (2, "")
    assert cause in transcript.stderr


def test_no_input_gives_no_results(cli, core):
    assert cli.look_up(core, []) == []


def test_names_cannot_steer_the_terminal(cli, core):
    output = cli(core, "codeheaps", "-methods").stdout
    assert 'DynamicClass.Odd\\x1b[31m"name"\\x0a<b>(Int32)' in output
    assert "\x1b" not in output


def test_output_that_cannot_be_written_is_a_failure(cli, core):
    with open("/dev/full", "w") as full:
        done = subprocess.run([cli.program, core, "codeheaps"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "clrlens: cannot write the output: No space left on device\n")


def test_prompt_has_completion_and_history(cli, core, folder):
    def session():
        environment = paths.clean_environment(XDG_STATE_HOME=str(folder), TERM="vt100")
        return pexpect.spawn(str(cli.program), [str(core)], env=environment, timeout=60)

    with session() as terminal:
        for keys, expected in (
            ("nonsense\r", "there is no command"),
            ("half a line\x03", "\n"),
            ("dumpm\t", "dumpmd  dumpmt"),
            ("\x15codeh\t-me\t\r", "Zoo.Tiers.Hot"),
        ):
            terminal.expect_exact("(clrlens) ")
            terminal.send(keys)
            terminal.expect_exact(expected)
        terminal.expect_exact("(clrlens) ")
        terminal.sendeof()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0
    with session() as terminal:
        terminal.expect_exact("(clrlens) ")
        terminal.send("\x1b[A\r")
        terminal.expect_exact("Zoo.Tiers.Hot")


def test_an_installation_can_be_moved(debugger, core, folder):
    moved = shutil.copytree(paths.INSTALLED_CLI.parents[1], folder / "my tools")
    transcript = debugger.batch([moved / "bin/clrlens", debugger.name, core], ["eeversion --json"], "")
    assert transcript.answers[0]["version"] == paths.NET10
    assert str(moved) in front_ends.run([moved / "bin/clrlens", "init", debugger.name]).stdout
