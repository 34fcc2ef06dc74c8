"""The program in a shell: version, man page, completion, colour and closed pipes."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pexpect
import pytest
from harness import front_ends, paths

SHARE = paths.INSTALLED_CLI.parents[1] / "share"
STYLE = re.compile(r"\x1b\[[\d;]*m")


def test_version_and_help(cli):
    version = re.search(r"project\(clrlens VERSION (\S+)", (paths.ROOT / "CMakeLists.txt").read_text())[1]
    assert cli("--version") == front_ends.Transcript(0, f"clrlens {version}\n", "")
    usage = cli().stderr
    assert cli("--help").stdout.startswith(usage)
    assert "init gdb|lldb --install" in usage
    for words in (["help", "init"], ["help", "lldb"], ["init", "--help"], ["gdb", "-h"]):
        assert cli(*words) == front_ends.Transcript(0, usage, "")
    assert max(map(len, usage.splitlines())) <= 80
    with open("/dev/full", "w") as full:
        assert subprocess.run([cli.program, "--version"], stdout=full, stderr=subprocess.DEVNULL).returncode == 1


def test_a_misplaced_target_is_pointed_out(cli):
    for words, advice in (([os.getpid(), "clrstack"], f"-p {os.getpid()}"), (["triage", __file__], "goes before")):
        transcript = cli(*words)
        assert (transcript.status, advice in transcript.stderr) == (2, True), transcript.stderr


def test_the_links_of_the_installed_manual_lead_to_files():
    pages = list((SHARE / "doc/clrlens").rglob("*.md"))
    links = {page.parent / each for page in pages for each in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())}
    assert len(links) > len(pages) > 0
    assert [each for each in links if not each.exists()] == []


def test_the_man_page_has_all_of_the_help(cli):
    page = front_ends.run(["groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=999n", SHARE / "man/man1/clrlens.1"])
    assert (page.status, page.stderr) == (0, "")
    text = " ".join(page.stdout.split())
    pieces = re.findall(r"(clrlens .*?)  +\w", cli().stderr)
    assert len(pieces) > 5
    for command in cli("help", "--json").answers[0]["commands"]:
        pieces += [command["usage"], command["summary"], command["description"], *command["examples"]]
        pieces += [option["help"] for option in command["options"] if option["name"] != "--json"]
    assert [piece for piece in pieces if " ".join(piece.split()) not in text] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", "gdb lldb help ps init files"),
        ("--s", "--search --symbol-server none"),
        ("--search ", "folders"),
        ("--search dir --symbol-server=ms l", "lldb files"),
        ("--symbol-server ", "ms none"),
        ("init ", "gdb lldb python none"),
        ("init gdb --", "--install --uninstall none"),
        ("init python ", "none"),
        ("gdb ", "files"),
        ("lldb -- ", "files"),
        ("help gcw", "gcwhere none"),
        ("a.core DumpM", "dumpmd dumpmt none"),
        ("-p 1 --json gcw", "gcwhere none"),
        ("a.core -", "-c --json none"),
        ("a.core -c pe -c 'gcw", "gcwhere none"),
        ("a.core dumpheap -stat -st", "-stat -strings none"),
        ("a.core dumpheap -type ", "none"),
        ("a.core clrhang -dot ", "files"),
        ("a.core heapdiff ", "files"),
        ("a.core setclrpath ", "folders"),
        ("a.core jittrace sto", "stop files"),
        ("a.core nonsense ", "none"),
    ],
)
def test_what_completion_offers(cli, line, expected):
    assert cli("--complete", *line.split(" ")).stdout.split() == expected.split()


def test_completion_has_every_command_and_option(cli):
    commands = cli("help", "--json").answers[0]["commands"]
    assert cli("--complete", "a.core", "").stdout.split() == [*(each["name"] for each in commands), "none"]
    for command in commands[::9]:
        offered = cli("--complete", "a.core", command["name"], "-").stdout.split()
        assert offered == [*(option["name"] for option in command["options"]), "none"]


def test_tab_in_bash(cli, zoo10, tmp_path):
    for name in ("my app.core", "gdb dump"):
        (tmp_path / name).touch()
    (tmp_path / "my folder").mkdir()
    (tmp_path / "a tool").symlink_to(cli.program.parent)
    (tmp_path / "inputrc").write_text("set page-completions off\nset completion-query-items 0\n")
    settings = {"PATH": f"{cli.program.parent}:{os.environ['PATH']}", "TERM": "dumb", "PS1": "$ ", "HISTFILE": ""}
    environment = paths.clean_environment(HOME=str(tmp_path), INPUTRC=str(tmp_path / "inputrc"), **settings)
    with pexpect.spawn("bash", ["--norc"], env=environment, cwd=tmp_path, dimensions=(50, 500), timeout=60) as bash:
        bash.delaybeforesend = None
        bash.sendline(f"source '{SHARE}/bash-completion/completions/clrlens'")
        for keys, words in (
            ("clrlens my\\ a\tgcw\t", "<my app.core><gcwhere>"),
            ("clrlens 'my a\tdumpheap -byc\t", "<my app.core><dumpheap><-bycount>"),
            ("clrlens --search my\t", "<--search><my folder/>"),
            ("clrlens g\t\\ \t", "<gdb dump>"),
            ("clrlens --debuginfod http://a:1 x -c 'gcw\t", "<http://a:1><x><-c><gcwhere>"),
            ("~/a\\ tool/clrlens ini\tgd\t--u\t", "<init><gdb><--uninstall>"),
        ):
            bash.sendline(f"{keys}\x01printf '<%s>' ")
            bash.expect_exact(words)
        bash.send("clrlens -p \t\t")
        bash.expect(rf"\b{zoo10.pid}\b")
    assert str(os.getpid()) not in cli("--complete", "-p", "").stdout.split()


def on_terminal(cli, *words, redirection="", **settings):
    environment = paths.clean_environment(**({"TERM": "xterm", "NO_COLOR": None} | settings))
    arguments = ["-c", f'exec "$@" {redirection}', "sh", *map(str, [cli.program, *words])]
    with pexpect.spawn("sh", arguments, env=environment, encoding="utf-8", timeout=60) as terminal:
        terminal.ptyproc.delayafterclose = 0
        return terminal.read().replace("\r\n", "\n")


def test_colour_only_where_it_is_wanted(cli, zoo10, tmp_path):
    words = [zoo10.targets["heap"], "-c", "codeheaps", "-c", "clrthreads", "-c", "nonsense"]
    plain = cli(*words).output
    coloured = on_terminal(cli, *words)
    assert "\x1b" not in plain
    assert STYLE.sub("", coloured) == plain
    assert "\n\x1b[1;31mclrlens:\x1b[0m there is no command" in coloured
    headings = re.findall(r"^\x1b\[1m(.*)\x1b\[0m$", coloured, re.MULTILINE)
    assert [any(title in each for each in headings) for title in ("Methods", "ThreadOBJ")] == [True, True]
    assert len(STYLE.findall(coloured)) == 2 * len(headings) + 2
    assert on_terminal(cli, *words, NO_COLOR="") == coloured
    for settings in ({"NO_COLOR": "1"}, {"TERM": "dumb"}, {"TERM": None}):
        assert on_terminal(cli, *words, **settings) == plain
    assert "\x1b" not in on_terminal(cli, "--json", *words, redirection="2>/dev/null")
    for stream in (">", "2>"):
        assert "\x1b" in on_terminal(cli, *words, redirection=f"{stream}'{tmp_path}/kept'")
        assert "\x1b" not in (tmp_path / "kept").read_text()


def test_warnings_are_coloured(cli, zoo10, folder):
    with open(zoo10.targets["heap"], "rb") as core:
        (folder / "cut.core").write_bytes(core.read(2 << 20))
    words = [folder / "cut.core", "clrinfo"]
    plain = cli(*words)
    coloured = on_terminal(cli, *words)
    assert coloured.count("\x1b[1;33mwarning:\x1b[0m ") == plain.stderr.count("warning: ") > 0
    assert STYLE.sub("", coloured) == plain.output


def check_running(pid):
    for thread in Path(f"/proc/{pid}/task").glob("*/status"):
        assert re.search(r"State:\t[RSD] .*TracerPid:\t0\n", thread.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("action", "status"), [(signal.SIG_DFL, -signal.SIGPIPE), (signal.SIG_IGN, 128 + signal.SIGPIPE)]
)
def test_a_closed_pipe_ends_it_quietly_and_the_process_runs_on(cli, zoo10, action, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        for words in (["--help"], ["--man"], ["-p", zoo10.pid, "dumpheap"], [zoo10.targets["heap"], "dumpheap"]):
            done = subprocess.run(
                [cli.program, *map(str, words)],
                stdout=closed,
                stderr=subprocess.PIPE,
                env=paths.clean_environment(),
                preexec_fn=lambda: signal.signal(signal.SIGPIPE, action),
                timeout=front_ends.TIMEOUT,
            )
            assert (done.returncode, done.stderr) == (status, b"")
    check_running(zoo10.pid)


@pytest.mark.slow
def test_a_closed_pipe_does_not_leave_a_debugger_holding_the_process(cli, debugger, own_zoo):
    batch = {"gdb": ["-nx", "-batch", "-ex", "thread apply all bt"], "lldb": ["-x", "-b", "-o", "bt all"]}
    words = [cli.program, debugger.name, "-p", own_zoo.pid, *batch[debugger.name]]
    environment = paths.clean_environment(**debugger.environment)
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, env=environment) as launched:
        try:
            assert any(str(own_zoo.pid).encode() in line or b"LWP" in line for line in launched.stdout)
            launched.stdout.close()
            launched.wait(timeout=30)
        finally:
            launched.kill()
    check_running(own_zoo.pid)
