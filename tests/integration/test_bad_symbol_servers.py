"""Symbol servers of the tests' own, on loopback, that fail, redirect or answer wrongly."""

import re
import shutil
import socket
import struct
import subprocess
from urllib.parse import unquote

import pytest
from harness import paths
from harness.strays import ask, fetch, files_under, put, row
from harness.symbol_server import Server, build_id, contents, key_of, silence, status


@pytest.fixture
def second_server():
    with Server() as started:
        yield started


def slow_but(quick, cases):
    return [each if each in quick else pytest.param(each, marks=pytest.mark.slow) for each in cases]


def redirect_chain(server, stray, length):
    hops = [f"/{key_of(stray.coreclr)}", *(f"/hop{i}" for i in range(length))]
    for i, hop in enumerate(hops[:-1]):
        server.routes[hop] = status([301, 302, 303, 307, 308][i % 5], Location=hops[i + 1])
    server.routes[hops[-1]] = contents(stray.coreclr)


@pytest.mark.parametrize(("length", "place"), [(5, "server"), (6, "missing")])
def test_five_redirects_are_followed(cli, stray10, server, cache, length, place):
    redirect_chain(server, stray10, length)
    assert row(fetch(cli, stray10, cache, server.url), stray10.coreclr)["place"] == place


def cut_body(request):
    request.answer(200, b"\x7fELF", Content_Length=1000)
    request.close_connection = True


def drip(request):
    request.answer(200, Content_Length=1000)
    while not request.server.closing.wait(0.02):
        request.wfile.write(b"x")


def hang_up(request):
    request.close_connection = True


SERVER_FAILURES = {
    "500": (status(500), "HTTP status 500"),
    "401": (status(401), "HTTP status 401"),
    "204": (status(204), "HTTP status 204"),
    "loop": (lambda request: request.answer(302, Location=request.path), "redirected more than 5 times"),
    "file": (status(302, Location=f"file://{paths.ROOT}/README.md"), "protocol that is not allowed"),
    "ftp": (lambda it: it.answer(302, Location=it.server.url.replace("http", "ftp")), "protocol that is not allowed"),
    "cut": (cut_body, "cut short"),
    "hang up": (hang_up, "Empty reply"),
    "silence": (silence, "timed out"),
    "drip": (drip, "timed out"),
}


@pytest.mark.parametrize("kind", slow_but(["500", "file"], SERVER_FAILURES))
def test_a_failing_server_is_reported_once_and_the_next_is_asked(cli, stray10, server, second_server, cache, kind):
    server.otherwise, reason = SERVER_FAILURES[kind]
    second_server.publish(stray10.coreclr)
    commands = [f"setsymbolserver -timeout {0.03 if reason == 'timed out' else 1} {server.url}"]
    commands += [f"setsymbolserver {second_server.url}", "clrfiles", "clrfiles", "setsymbolserver"]
    *_, first, second, settings = ask(cli, stray10.heap, *commands, CLRLENS_CACHE=cache).answers
    (warning,) = first["warnings"]
    assert (f"{server.url} failed" in warning, reason in warning, first["complete"]) == (True, True, True), warning
    assert (second["warnings"], len(set(server.requests))) == ([], 1)
    assert len(server.requests) == (6 if kind == "loop" else 1)
    assert reason in settings["servers"][0]["failure"]
    assert reason in row(second, stray10.corelib)["problem"]
    assert files_under(cache) == {f"symbols/{key_of(stray10.coreclr)}"}


@pytest.mark.slow
def test_reset_asks_a_failed_server_again(cli, stray10, server, cache):
    def fail_once(request):
        server.otherwise = status(404)
        server.publish(stray10.coreclr)
        request.answer(503)

    server.otherwise = fail_once
    commands = ["clrfiles", "setsymbolserver -reset", "clrfiles"]
    before, _, after = ask(
        cli, stray10.heap, *commands, flags=["--symbol-server", server.url], CLRLENS_CACHE=cache
    ).answers
    assert [row(each, stray10.coreclr)["place"] for each in (before, after)] == ["missing", "server"]


def test_an_error_names_the_file_and_the_server_that_is_down(cli, stray10, cache):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        (answer,) = ask(cli, stray10.heap, "clrstack", flags=["--symbol-server", url], CLRLENS_CACHE=cache).answers
    assert answer["error"]["code"] == "missing_file"
    assert f"{build_id(stray10.coreclr)}, which was not found; {url} failed" in answer["error"]["message"]


def without_length(body):
    def answer(request):
        request.answer(200, body, Content_Length=None, Connection="close")

    return answer


def wrong_answers(file, other):
    data = file.read_bytes()
    cut = "damaged" if file.suffix == ".pdb" else "it is cut short"
    garbage = "damaged" if file.suffix == ".pdb" else "is another build"
    return {
        "other": (contents(other), "is another build"),
        "page": (lambda request: request.answer(200, b"<html>Sign in</html>"), garbage),
        "empty": (status(200), garbage),
        "cut": (without_length(data[: len(data) * 3 // 4]), cut),
        "oversize": (status(200, Content_Length=2**30 + 1), "more than the limit"),
        "403": (status(403), "HTTP status 403"),
    }


@pytest.mark.parametrize("kind", slow_but(["other", "cut"], ["other", "page", "empty", "cut", "oversize", "403"]))
def test_a_wrong_answer_never_enters_the_cache(cli, stray10, server, cache, kind):
    others = {
        stray10.framework / "libclrjit.so": paths.framework("10.0.0") / "libclrjit.so",
        stray10.framework / "System.Console.dll": paths.framework("10.0.0") / "System.Console.dll",
        stray10.pdb: paths.DEBUGGEES / "relay/Relay.pdb",
    }
    good = [stray10.coreclr, stray10.app]
    server.publish(*good)
    server.routes |= {f"/{key_of(file)}": wrong_answers(file, other)[kind][0] for file, other in others.items()}
    answer = fetch(cli, stray10, cache, server.url)
    for file, other in others.items():
        assert row(answer, file)["place"] == "missing"
        assert wrong_answers(file, other)[kind][1] in row(answer, file)["problem"]
    assert files_under(cache) == {f"symbols/{key_of(file)}" for file in good}


@pytest.mark.slow
def test_a_body_without_end(cli, stray10, server, cache):
    def flood(request):
        request.answer(200, Content_Length=None, Connection="close")
        while True:
            request.wfile.write(bytes(1 << 20))

    server.routes[f"/{key_of(stray10.coreclr)}"] = flood
    assert "more than the limit" in row(fetch(cli, stray10, cache, server.url), stray10.coreclr)["problem"]
    assert files_under(cache) == set()


@pytest.mark.slow
def test_a_spoilt_entry_of_the_cache_is_replaced(cli, stray10, server, cache, folder):
    server.publish(stray10.coreclr)
    entry = put(paths.framework("10.0.0") / "libcoreclr.so", folder / "own" / key_of(stray10.coreclr))
    assert row(fetch(cli, stray10, cache, f"{server.url} -cache {folder}/own"), stray10.coreclr)["found"] == str(entry)
    assert (entry.read_bytes() == stray10.coreclr.read_bytes(), cache.exists()) == (True, False)


def test_a_cache_that_cannot_be_written(cli, stray10, server, folder):
    (folder / "file").touch()
    answer = fetch(cli, stray10, folder / "file/cache", server.url)
    assert sum(each.startswith("nothing is downloaded: cannot make") for each in answer["warnings"]) == 1
    assert server.connections == 0


def rename_mapped_files(core, names):
    """Change paths in the dump's list of mapped files. Slashes in front keep their lengths."""
    with open(core, "r+b") as file:
        table, _, _, _, entry_size, _ = struct.unpack_from("<QQIHHH", file.read(64), 32)
        file.seek(table)
        kind, _, offset, _, _, size = struct.unpack_from("<IIQQQQ", file.read(entry_size))
        assert kind == 4
        file.seek(offset)
        notes = file.read(size)
        for old, new in names.items():
            assert bytes(old) + b"\0" in notes
            assert len(new) < len(bytes(old))
            notes = notes.replace(bytes(old) + b"\0", new.rjust(len(bytes(old)), b"/") + b"\0")
        file.seek(offset)
        file.write(notes)


@pytest.mark.slow
def test_hostile_names_stay_inside_the_cache_and_the_url(cli, stray, server, cache, folder):
    fxr = next((stray.root / "host").rglob("libhostfxr.so"))
    fetched = {
        stray.framework / "libclrjit.so": b"a?b=c#d e&%2e%2e%2f;@\xc3\xa9`$(x)'\"",
        stray.framework / "libhostpolicy.so": b"no/../../../../../escaped",
    }
    refused = {
        stray.framework / "libSystem.Native.so": b"no/..",
        fxr: b"..\\..\\escaped",
        stray.root / "dotnet": b"a\r\nHost: b\x1b[2J",
    }
    core = shutil.copy(stray.heap, folder / "hostile.core")
    rename_mapped_files(core, {stray.recorded(file): name for file, name in (fetched | refused).items()})
    by_id = {build_id(file): file for file in (*fetched, *refused, stray.coreclr)}
    server.otherwise = lambda request: next(
        (contents(file) for each, file in by_id.items() if each in request.path), status(404)
    )(request)
    flags = ["--symbol-server", f"{server.url}/base"]
    (answer,) = ask(cli, core, "clrfiles", flags=flags, CLRLENS_CACHE=cache).answers
    names = {file: name.decode().rpartition("/")[2] for file, name in fetched.items()} | {
        stray.coreclr: "libcoreclr.so"
    }
    keys = {f"{name}/elf-buildid-{build_id(file)}/{name}" for file, name in names.items()}
    assert files_under(folder) == {"hostile.core", *(f"new/cache/symbols/{key}" for key in keys)}
    assert all(re.fullmatch(r"/base/([\w.%-]+)/[\w-]+/\1", each) for each in server.requests)
    assert {f"/base/{key}" for key in keys} <= {unquote(each) for each in server.requests}
    assert sum("of such a name" in (each["problem"] or "") for each in answer["files"]) == len(refused)
    assert "\x1b" not in cli(core, "clrfiles").stdout


@pytest.mark.slow
def test_tls_is_verified_and_never_left(cli, stray10, server, cache, folder):
    certificate = folder / "server.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", certificate, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    with Server(certificate) as secure:
        secure.publish(stray10.coreclr)
        assert "certificate" in row(fetch(cli, stray10, cache, secure.url), stray10.coreclr)["problem"]
        assert secure.requests == []
        secure.routes[f"/{key_of(stray10.corelib)}"] = status(302, Location=f"{server.url}/plain")
        answer = fetch(cli, stray10, cache, secure.url, SSL_CERT_FILE=certificate)
    assert row(answer, stray10.coreclr)["found"] == str(cache / "symbols" / key_of(stray10.coreclr))
    assert ("not allowed" in row(answer, stray10.corelib)["problem"], server.connections) == (True, 0)
