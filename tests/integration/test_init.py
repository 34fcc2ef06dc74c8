"""`clrlens init`: the debuggers' init files, and installations that lack a part."""

import os
import re
import shutil

import pytest
from harness import front_ends, paths
from harness.unprivileged import NOBODY, without

PREFIX = paths.INSTALLED_CLI.resolve().parents[1]
LINES = {
    "gdb": f"source {PREFIX}/lib/clrlens/clrlens-gdb.py",
    "lldb": f'plugin load "{PREFIX}/lib/clrlens/libclrlens-lldb.so"',
}
MOVED = {"gdb": "source /old place/clrlens-gdb.py", "lldb": "plugin load /old/libclrlens-lldb.so "}

each_name = pytest.mark.parametrize("name", ["gdb", "lldb"])


def init(home, *words, prefix=(), program=paths.INSTALLED_CLI, **environment):
    return front_ends.run(
        [*prefix, program, "init", *words], **({"HOME": str(home), "XDG_CONFIG_HOME": None} | environment)
    )


def said(transcript):
    assert (transcript.status, transcript.stderr) == (0, "")
    return transcript.stdout


def files_of(home):
    return {str(each.relative_to(home)): each.read_bytes() for each in home.rglob("*") if each.is_file()}


@each_name
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"LINE\n"),
        (b"# mine\n", b"# mine\nLINE\n"),
        (b"# mine", b"# mine\nLINE"),
        (b"# one\r\n\r\n", b"# one\r\n\r\nLINE\r\n"),
        (b"# one\r\n# two", b"# one\r\n# two\r\nLINE"),
        (b"# caf\xe9\n\n\n", b"# caf\xe9\n\n\nLINE\n"),
        (b"# LINE\n  LINE\n", b"# LINE\n  LINE\nLINE\n"),
        (b"source /my-clrlens-gdb.py\n", b"source /my-clrlens-gdb.py\nLINE\n"),
        (b"python\npass\nend\npython pass\n", b"python\npass\nend\npython pass\nLINE\n"),
    ],
)
def test_the_line_is_added_once_and_taken_out_exactly(name, before, after, tmp_path):
    before, after = (each.replace(b"LINE", LINES[name].encode()) for each in (before, after))
    file = tmp_path / f".{name}init"
    file.write_bytes(before)
    for action, words, contents in (
        ("--install", f"Added clrlens to {file}\n", after),
        ("--install", f"{file} loads this clrlens already\n", after),
        ("--uninstall", f"Removed clrlens from {file}\n", before),
        ("--uninstall", f"{file} does not load clrlens\n", before),
    ):
        assert said(init(tmp_path, name, action)) == words
        assert files_of(tmp_path) == {file.name: contents}


@each_name
def test_the_lines_of_a_moved_installation_give_way(name, tmp_path):
    file = tmp_path / f".{name}init"
    old = f"# a\r\n{MOVED[name]}\r\n# b\r\n{LINES[name]}\r\n# c".encode()
    file.write_bytes(old)
    assert said(init(tmp_path, name, "--install")) == f"Changed {file} to load this clrlens\n"
    assert file.read_bytes() == f"# a\r\n{LINES[name]}\r\n# b\r\n# c".encode()
    file.write_bytes(old)
    said(init(tmp_path, name, "--uninstall"))
    assert file.read_bytes() == b"# a\r\n# b\r\n# c"


def test_links_modes_and_owners_are_kept(tmp_path):
    link, file = tmp_path / ".gdbinit", tmp_path / "dotfile"
    link.symlink_to(file.name)
    said(init(tmp_path, "gdb", "--install"))
    assert file.read_text() == LINES["gdb"] + "\n"
    owner = NOBODY if os.geteuid() == 0 else os.geteuid()
    os.chown(file, owner, -1)
    file.chmod(0o640)
    said(init(tmp_path, "gdb", "--uninstall"))
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "", 0o640)
    assert file.stat().st_uid == owner


SMALL_FILES = ["prlimit", "--fsize=20"]


@pytest.mark.parametrize(
    ("contents", "action", "prefix", "cause"),
    [
        (b"# mine\n", "--install", SMALL_FILES, "File too large"),
        (b"# mine\n" * 9 + MOVED["gdb"].encode(), "--install", SMALL_FILES, "File too large"),
        (b"# mine\n" * 9 + LINES["gdb"].encode(), "--uninstall", SMALL_FILES, "File too large"),
        ("# mine\n".encode("utf-16"), "--install", [], "UTF-16"),
        (b"python \r\nprint(1)\r\n", "--install", [], "no 'end'"),
        (b"# one\r# two\r", "--install", [], "CR alone"),
        (b"echo \\\n", "--install", [], "backslash"),
    ],
)
def test_a_failure_leaves_the_file_as_it_was(contents, action, prefix, cause, tmp_path):
    (tmp_path / ".gdbinit").write_bytes(contents)
    transcript = init(tmp_path, "gdb", action, prefix=prefix)
    assert (transcript.status, transcript.stdout) == (1, "")
    assert cause in transcript.stderr
    assert transcript.stderr.endswith("It is unchanged; edit it by hand\n")
    assert files_of(tmp_path) == {".gdbinit": contents}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contents", "runs"),
    [
        *((f"{each}\n", False) for each in ["py", " py \r", "pi", "gu", "if 0", "if(0)", "while 0", "define a"]),
        ("define a\nend\ndoc a\n", False),
        ("define a\ncomm 1\nend\n", False),
        ("if 0\npython\nend\n", False),
        ("if 0\nend # no end\n", False),
        ("p\\\ny\n", False),
        ("py pass\npi 1\n", True),
        ("py\nif 1:\n  end = 1\n  end\n", True),
        ("define a\nif 1\npy\nwhile 0: pass\nend\nelse\nend\nend\ndocument a\nif you like\nend\n", True),
        ("if 0\ne\\\nnd\n# if\necho \\\nif\n", True),
    ],
)
def test_a_line_is_added_only_where_gdb_would_run_it(gdb, contents, runs, tmp_path):
    file = tmp_path / ".gdbinit"
    file.write_text(contents + "print 6 * 7\n")
    done = front_ends.run([gdb.program, "-nx", "-batch", "-x", file], **gdb.environment)
    assert ("= 42" in done.stdout) == runs
    file.write_text(contents)
    transcript = init(tmp_path, "gdb", "--install")
    assert (transcript.status, "no 'end'" in transcript.stderr) == (0 if runs else 1, not runs)
    assert file.read_bytes().decode() == contents + (LINES["gdb"] + "\n" if runs else "")


@pytest.mark.slow
@pytest.mark.parametrize("form", ["if 0\n{}\nend\n", "define a\nif 1\nend\n{}\nend\n", "# \\\n{}\n"])
@pytest.mark.parametrize("line", [LINES["gdb"], MOVED["gdb"]], ids=["same", "moved"])
def test_a_line_inside_a_block_is_left_alone(gdb, form, line, tmp_path):
    file = tmp_path / ".gdbinit"
    file.write_text(form.format(line))
    assert said(init(tmp_path, "gdb", "--install")) == f"Added clrlens to {file}\n"
    check_loaded(started_plainly(gdb, tmp_path))
    left = f"A block in {file} may still load clrlens. Edit that by hand\n"
    assert said(init(tmp_path, "gdb", "--uninstall")) == f"Removed clrlens from {file}\n{left}"
    assert file.read_text() == form.format(line)


def test_files_that_are_not_ours_to_change(tmp_path):
    file = tmp_path / ".gdbinit"
    for contents, action in (("# mine\n", "--install"), (LINES["gdb"], "--uninstall")):
        file.unlink(missing_ok=True)
        file.write_text(contents)
        file.chmod(0o444)
        assert "Permission denied" in init(tmp_path, "gdb", action, prefix=without("dac_override")).stderr
        assert file.read_text() == contents
    file.chmod(0o644)
    (tmp_path / "twin").hardlink_to(file)
    assert "hard links" in init(tmp_path, "gdb", "--uninstall").stderr
    file.unlink()
    os.mkfifo(file)
    assert "not a regular file" in init(tmp_path, "gdb", "--install").stderr
    assert "HOME is not set" in init(tmp_path, "gdb", "--install", HOME=None).stderr


def check_loaded(transcript):
    assert (transcript.status, transcript.stdout.count("Usage: eeversion")) == (0, 1)
    assert transcript.stdout.count("Hook: ") == transcript.stdout.count("stop-hook list")
    assert not re.search("error:|warning:|clrlens", transcript.stderr)


def started_plainly(debugger, home, *launcher, **environment):
    """What `clr help eeversion` says in a debugger that reads the user's init file."""
    flags = ["-batch", "-ex"] if debugger.name == "gdb" else ["--batch", "-o"]
    environment = {"HOME": str(home), "XDG_CONFIG_HOME": None} | debugger.environment | environment
    command = [*(launcher or [debugger.program]), *flags, "clr help eeversion"]
    command += ["-o", "target stop-hook list"] if debugger.name == "lldb" else []
    return front_ends.run([*command, *(["--", "true"] if launcher else [])], **environment)


@pytest.mark.parametrize(
    ("name", "present", "settings", "chosen"),
    [
        ("gdb", [".gdbinit", ".config/gdb/gdbinit"], None, ".config/gdb/gdbinit"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("gdb", [], None, ".gdbinit"),
                ("gdb", [".gdbinit", "xdg/gdb/gdbinit", ".config/gdb/gdbinit"], "xdg", "xdg/gdb/gdbinit"),
                ("gdb", [".config/gdb/gdbinit"], "xdg", ".gdbinit"),
                ("lldb", [], None, ".lldbinit"),
                ("lldb", [".lldbinit", ".lldbinit-lldb"], None, ".lldbinit-lldb"),
            ]
        ),
    ],
)
def test_it_goes_into_the_file_that_the_debugger_reads(request, name, present, settings, chosen, tmp_path):
    debugger = request.getfixturevalue(name)
    environment = {"XDG_CONFIG_HOME": settings and str(tmp_path / settings)}
    for each in present:
        (tmp_path / each).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / each).write_bytes(b"# mine\r\n")
    assert said(init(tmp_path, name, "--install", **environment)) == f"Added clrlens to {tmp_path / chosen}\n"
    check_loaded(started_plainly(debugger, tmp_path, **environment))
    said(init(tmp_path, name, "--uninstall", **environment))
    assert started_plainly(debugger, tmp_path, **environment).status == 1


@pytest.mark.slow
@pytest.mark.parametrize("is_same", [True, False])
def test_the_launcher_works_after_an_init_file_has_loaded_clrlens(debugger, is_same, folder):
    program = paths.INSTALLED_CLI if is_same else shutil.copytree(PREFIX, folder / "other") / "bin/clrlens"
    said(init(folder, debugger.name, "--install", program=program))
    transcript = started_plainly(debugger, folder, paths.INSTALLED_CLI, debugger.name)
    rest, warnings = re.subn("warning: another installation of clrlens was loaded first.*", "", transcript.stderr)
    assert warnings == (not is_same)
    check_loaded(front_ends.Transcript(transcript.status, transcript.stdout, rest))


def test_a_gdb_without_python_says_so(gdb):
    # Such a gdb reads every script as its own commands.
    transcript = front_ends.run([gdb.program, "-nx", "-batch", "-ex", "set script-extension off", "-ex", gdb.init_line])
    assert "clrlens_needs_a_gdb_that_has_Python" in transcript.stderr


@pytest.fixture
def lone(tmp_path):
    """A copy of the program alone."""
    (tmp_path / "bin").mkdir()
    yield shutil.copy(paths.INSTALLED_CLI, tmp_path / "bin")
    shutil.rmtree(tmp_path / "bin")


def test_a_missing_part_is_explained(lone, tmp_path):
    def refusals():
        for name, headers in (("gdb", "python3-dev"), ("lldb", "liblldb-dev"), ("python", "python3-dev")):
            forms = [["init", name, "--install"], [name, "no.core"], [name, "--", "true"]]
            for words in [["init", name], *(forms if name != "python" else [])]:
                transcript = front_ends.run([lone, *words], HOME=str(tmp_path))
                assert (transcript.status, transcript.stdout) == (1, "")
                yield transcript.stderr, headers

    for message, _ in refusals():
        assert f"is absent: this program is here without the folder {tmp_path}/lib/clrlens." in message
    (tmp_path / "lib/clrlens").mkdir(parents=True)
    for message, headers in refusals():
        assert "was built without its" in message
        assert headers in message
    (tmp_path / ".gdbinit").write_text(LINES["gdb"])
    assert said(init(tmp_path, "gdb", "--uninstall", program=lone)).startswith("Removed")


def test_a_path_that_lldb_would_evaluate_is_refused(lone, tmp_path):
    odd = tmp_path / "a`b`"
    (odd / "lib/clrlens").mkdir(parents=True)
    (odd / "lib/clrlens/libclrlens-lldb.so").touch()
    shutil.copytree(tmp_path / "bin", odd / "bin")
    transcript = init(tmp_path, "lldb", program=odd / "bin/clrlens")
    shutil.rmtree(odd)
    assert (transcript.status, transcript.stdout) == (1, "")
    assert "for a command" in transcript.stderr
