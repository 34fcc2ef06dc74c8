"""Symbol servers, all of them the tests' own on loopback. Microsoft's is only ever named without a target."""

import re
import shutil
import signal
import stat
import subprocess
import threading
from pathlib import Path

import pexpect
import pytest
from harness import front_ends, paths
from harness.scenes import Scenes
from harness.strays import ask, fetch, files_under, put, row
from harness.symbol_server import build_id, contents, key_of, silence


def test_files_are_fetched_once_and_then_come_from_the_cache(cli_or_slow_debugger, stray, server, cache):
    files = [*stray.one_of_each, stray.app]
    server.publish(*files)
    flags = ["--symbol-server", f"{server.url}/"]
    stacks, _ = ask(
        cli_or_slow_debugger, stray.heap, "clrstack -all", "clrfiles", flags=flags, CLRLENS_CACHE=cache
    ).answers
    assert stray.has_lines(stacks)
    assert files_under(cache) == {f"symbols/{key_of(file)}" for file in files}
    for file in files:
        assert (cache / "symbols" / key_of(file)).read_bytes() == file.read_bytes()
        assert server.requests.count(f"/{key_of(file)}") == 1
    assert {stat.S_IMODE(each.stat().st_mode) for each in (cache, *cache.rglob("*"))} == {0o700, 0o600}
    server.requests.clear()
    (stacks,) = ask(cli_or_slow_debugger, stray.heap, "clrstack -all", CLRLENS_CACHE=cache).answers
    assert (stray.has_lines(stacks), server.requests) == (True, [])


def test_a_server_comes_last_and_is_asked_once_for_what_it_lacks(cli, stray10, server, cache):
    server.publish(*stray10.one_of_each, stray10.app)
    put(stray10.corelib, cache / "symbols" / key_of(stray10.corelib))
    commands = [f"setsymbolserver {server.url}", "clrfiles", "clrfiles"]
    _, first, second = ask(cli, stray10.heap, *commands, CLRLENS_CACHE=cache).answers
    assert [row(first, file)["place"] for file in stray10.one_of_each] == ["server", "cache", "server"]
    assert [row(second, file)["place"] for file in stray10.one_of_each] == ["cache"] * 3
    jit = stray10.framework / "libclrjit.so"
    assert row(first, jit)["problem"] == row(second, jit)["problem"] == f"{server.url} does not have it"
    assert f"/{key_of(jit)}" in server.requests
    assert len(set(server.requests)) == len(server.requests)
    assert not any("corelib.dll" in each or "libc.so" in each for each in server.requests)
    assert first["warnings"] == []


@pytest.mark.slow
def test_a_full_dump_fetches_no_assembly(cli, stray10, server, cache):
    server.publish(*stray10.one_of_each)
    flags = [f"--symbol-server={server.url}"]
    stacks, _ = ask(cli, stray10.full, "clrstack -all", "clrfiles", flags=flags, CLRLENS_CACHE=cache).answers
    assert stray10.has_lines(stacks)
    assert not any(each.endswith(".dll") for each in server.requests)


def test_debuginfod_is_asked_for_native_files_alone(cli_or_slow_debugger, stray10, server, cache):
    server.routes[f"/base/buildid/{build_id(stray10.coreclr)}/executable"] = contents(stray10.coreclr)
    flags = ["--debuginfod", f"{server.url}/base"]
    settings, answer = ask(
        cli_or_slow_debugger, stray10.heap, "setsymbolserver", "clrfiles", flags=flags, CLRLENS_CACHE=cache
    ).answers
    assert [(each["kind"], each["url"]) for each in settings["servers"]] == [("debuginfod", f"{server.url}/base")]
    assert row(answer, stray10.coreclr)["found"] == str(cache / "symbols" / key_of(stray10.coreclr))
    assert all(re.fullmatch("/base/buildid/[0-9a-f]+/executable", each) for each in server.requests)


def test_nothing_is_asked_while_servers_are_off(cli_or_slow_debugger, stray10, server, cache):
    server.publish(*stray10.one_of_each)
    environment = dict.fromkeys(("_NT_SYMBOL_PATH", "CLRLENS_SYMBOL_SERVER", "http_proxy", "https_proxy"), server.url)
    if cli_or_slow_debugger.name == "cli":
        environment["DEBUGINFOD_URLS"] = server.url
    commands = ["clrfiles", "setsymbolserver -disable", "clrfiles", "clrstack"]
    before, settings, after, _ = ask(
        cli_or_slow_debugger, stray10.heap, *commands, CLRLENS_CACHE=cache, no_proxy=None, **environment
    ).answers
    assert (row(before, stray10.coreclr)["place"], settings["servers"], after) == ("missing", [], before)
    assert (server.connections, cache.exists()) == (0, False)


def test_disable_turns_a_server_off_again(cli, stray10, server, cache, folder):
    answer = fetch(cli, stray10, cache, f"{server.url} -directory '{stray10.framework}' -cache {folder}", "-disable")
    assert (row(answer, stray10.coreclr)["place"], server.connections) == ("missing", 0)


def test_what_the_settings_show(cli, folder):
    def servers(*words):
        (answer,) = cli(*words, "--json").answers
        return [(each["kind"], each["url"], each["timeout_ms"]) for each in answer["servers"]]

    microsoft = [("symbols", "https://msdl.microsoft.com/download/symbols", 240000)]
    assert servers("setsymbolserver") == []
    assert servers("setsymbolserver", "-ms") == servers("--symbol-server", "ms", "setsymbolserver") == microsoft
    assert servers("--debuginfod=http://127.0.0.1:1/", "setsymbolserver", "-timeout", "0.5") == [
        ("debuginfod", "http://127.0.0.1:1", 30000)
    ]
    shown = cli("setsymbolserver", "https://me:secret@127.0.0.1:1/a@b", "-cache", folder, "-directory", folder).stdout
    assert ("https://127.0.0.1:1/a@b" in shown, "secret" in shown, shown.count(str(folder))) == (True, False, 2)
    assert "Symbol servers are off." in cli("setsymbolserver").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("file:///tmp", "http:// or https://"),
        ("127.0.0.1", "http:// or https://"),
        ("http:///path", "and a host"),
        ("-debuginfod ftp://127.0.0.1", "http:// or https://"),
        ("http://127.0.0.1/?key=", "no query"),
        ("-ms http://127.0.0.1", "not both"),
        ("-timeout 0 http://127.0.0.1", "takes minutes"),
        ("-timeout 1e9 http://127.0.0.1", "takes minutes"),
        ("-timeout 1", "none is on"),
        ("-directory /no/such/folder", "cannot search"),
    ],
)
def test_wrong_settings(cli, words, cause):
    transcript = cli("setsymbolserver", *words.split())
    assert (transcript.status, cause in transcript.stderr) == (2, True)


def test_without_libcurl_only_servers_are_refused(cli, stray10, server, folder):
    assert "curl" not in subprocess.check_output(["readelf", "-d", cli.program], text=True)
    for name in ("libcurl.so.4", "libcurl-gnutls.so.4"):
        (folder / name).touch()
    commands = ["clrfiles", f"setsymbolserver {server.url}"]
    listing, refusal = ask(cli, stray10.full, *commands, LD_LIBRARY_PATH=folder).answers
    assert (listing["complete"], refusal["error"]["code"]) == (True, "unsupported")
    assert "needs libcurl.so.4" in refusal["error"]["message"]


@pytest.mark.slow
def test_progress_and_ctrl_c_on_a_terminal(front_end, stray10, server, cache):
    data = stray10.coreclr.read_bytes()

    def stall(request):
        server.publish(stray10.coreclr)
        request.answer(200, data[: len(data) // 2 + 1], Content_Length=len(data))
        silence(request)

    server.routes[f"/{key_of(stray10.coreclr)}"] = stall
    words = {
        "cli": [stray10.heap],
        "gdb": ["gdb", stray10.heap, "-nx", "-iex", "set debuginfod enabled off", "-iex", "set pagination off"],
        "lldb": ["lldb", stray10.heap, "-x", "-O", "settings set symbols.enable-external-lookup false"],
    }[front_end.name]
    prefix = "" if front_end.name == "cli" else "clr "
    environment = paths.clean_environment(
        CLRLENS_CACHE=str(cache),
        no_proxy="*",
        TERM="dumb",
        HOME=str(cache.parent),
        **getattr(front_end, "environment", {}),
    )
    program = front_end.program if front_end.name == "cli" else paths.INSTALLED_CLI
    with pexpect.spawn(
        str(program), [str(each) for each in words], env=environment, timeout=front_ends.TIMEOUT
    ) as terminal:
        terminal.sendline(f"{prefix}setsymbolserver {server.url}")
        terminal.expect_exact("Timeout (ms)")
        terminal.sendline(f"{prefix}clrfiles")
        terminal.expect_exact("Downloading libcoreclr.so: 50% (Ctrl-C stops)")
        terminal.kill(signal.SIGINT)
        terminal.sendline(f"{prefix}eeversion")
        terminal.expect_exact("Workstation mode")
    assert files_under(cache) == {f"symbols/{key_of(stray10.coreclr)}"}


@pytest.mark.slow
def test_a_live_process_runs_while_its_files_are_fetched(cli, major, server, cache, folder):
    app = shutil.copytree(paths.STACKS.parent, folder / "app")
    pdb = (app / "Stacks.pdb").rename(folder / "Stacks.pdb")
    with Scenes(major, folder, app / "Stacks.dll") as scenes:
        tracers = []

        def answer(request):
            tracers.extend(re.findall(r"TracerPid:\s(\d+)", Path(f"/proc/{scenes.pid}/status").read_text()))
            contents(pdb)(request)

        server.routes[f"/{key_of(pdb)}"] = answer
        options = {"flags": ["--symbol-server", server.url], "CLRLENS_CACHE": cache}
        before = ask(cli, scenes.pid, "clrstack -all", **options)
        assert ("Scenes.cs" in before.stdout, server.connections) == (False, 0)
        transcript = ask(cli, scenes.pid, "clrstack -all", "clrfiles", "clrstack -all", **options)
    _, listing, after = transcript.answers
    assert (row(listing, pdb)["place"], tracers, listing["missing_images"]) == ("server", ["0"], 0)
    assert "Scenes.cs" in str(after)


@pytest.mark.slow
def test_two_sessions_fill_one_cache_at_once(cli, stray10, server, cache):
    both = threading.Barrier(2, timeout=front_ends.TIMEOUT)

    def answer(request):
        both.wait()
        contents(stray10.coreclr)(request)

    server.routes[f"/{key_of(stray10.coreclr)}"] = answer
    answers = []
    sessions = [
        threading.Thread(target=lambda: answers.append(fetch(cli, stray10, cache, server.url))) for _ in range(2)
    ]
    for session in sessions:
        session.start()
    for session in sessions:
        session.join()
    assert [row(each, stray10.coreclr)["place"] for each in answers] == ["server", "server"]
    assert files_under(cache) == {f"symbols/{key_of(stray10.coreclr)}"}
