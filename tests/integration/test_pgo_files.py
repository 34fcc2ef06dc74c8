"""dumppgo -read and -write, which need no target."""

import itertools
import os
import resource
import signal
import subprocess

import pytest
from harness.profiles import profile_text, shares

EDGE, WIDE_EDGE, SAMPLES, TYPES, VALUE_SAMPLES, VALUES = 385, 386, 177, 195, 561, 578
INTERFACE = 0xC0000000
IDENTITY = "Shop, Version=1.0.0.0, Culture=neutral, PublicKeyToken=null"


def site(offset, names, slots=8):
    lines = [f"TypeHandle: {name}, {IDENTITY}" for name in names] + ["TypeHandle: NULL"] * (slots - len(names))
    return [(SAMPLES, offset, INTERFACE, [len(names)]), (TYPES, offset, INTERFACE, lines)]


SAMPLE = profile_text(
    ("Shop.Cart`1[System.Int32].Add", (EDGE, 5, 0, [7]), *site(9, ["A", "A", f"Box`1[[B[,], {IDENTITY}]]", "A"])),
    ("Shop.Cart+Line.Pay", (WIDE_EDGE, 2, 8, ["1 1"])),
)


@pytest.fixture
def read(cli, folder):
    def run(*contents, words=()):
        files = [folder / f"{i}.pgo" for i in range(len(contents))]
        for file, each in zip(files, contents, strict=True):
            file.write_bytes(each if isinstance(each, bytes) else each.encode())
        return cli("dumppgo", "-read", *files, *words)

    return run


@pytest.mark.parametrize(
    "text",
    [SAMPLE, SAMPLE.replace("\n", "\r\n"), "\ufeff" + SAMPLE, "\n" + SAMPLE.replace("\n", " \n\n\t"), SAMPLE.strip()],
    ids=["plain", "crlf", "bom", "blanks", "no-last-newline"],
)
def test_files_as_people_save_them(read, folder, text):
    pay, add = read(text, words=["-details", "--json"]).answers[0]["methods"]
    assert (pay["source"], pay["origin"]) == ("file", f"{folder}/0.pgo")
    assert [(edge["from"], edge["to"], edge["count"]) for edge in pay["edges"]] == [(2, 8, 2**32 + 1)]
    assert shares(add["sites"][0]) == {"A": 75, "Box`1[[B[,], Shop]]": 25}
    assert read(text, words=["-write", folder / "out.pgo"]).status == 0
    assert (folder / "out.pgo").read_bytes() == SAMPLE.encode()


@pytest.mark.parametrize(
    ("name", "found"),
    [("Shop.Cart.Add", 1), ("Shop.Cart`1[System.Int32].Add", 1), ("Shop.Cart/Line.Pay", 1), ("Shop.Cart.Ad", 0)],
)
def test_a_method_is_chosen_by_name(read, name, found):
    transcript = read(SAMPLE, words=["-method", name, "--json"])
    assert (transcript.status, len(transcript.answers[0].get("methods", []))) == (1 - found, found)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1: the file ends where '*** START"),
        ("title\n" + SAMPLE, "line 1: expected '*** START"),
        (SAMPLE.encode("utf-16"), "line 1: it has a NUL byte, so it is UTF-16"),
        (SAMPLE.replace("\n7\n", "\n\n\n7,000\n"), "line 8: expected a number of 32 bits, not '7,000'"),
        (SAMPLE.replace("\n7\n", "\n4294967296\n"), "line 6: expected a number of 32 bits"),
        (SAMPLE.replace("\n7\n", "\n-7\n"), "line 6: expected a number of 32 bits"),
        (SAMPLE.replace("Kind 385", "Kind 15"), "line 5: no runtime has the InstrumentationKind 15"),
        (SAMPLE.replace("Count 8", "Count 9"), "line 18: expected 'TypeHandle: TYPE'"),
        (SAMPLE.replace("Count 8", "Count 4000000000"), "line 9: the Count 4000000000 is over"),
        (SAMPLE.replace("records 0x00000003", "records 0x00000001"), "line 7: expected '@@@ codehash"),
        (SAMPLE[: SAMPLE.index("*** END")], "line 22: the file ends"),
        (SAMPLE * 2, "line 24: expected the end of the file"),
    ],
    ids=range(12),
)
def test_a_malformed_file_is_refused_with_its_line(read, folder, text, cause):
    (folder / "out.pgo").write_text("old")
    transcript = read(SAMPLE, text, words=["-write", folder / "out.pgo"])
    assert (transcript.status, transcript.stdout) == (1, "")
    assert f"{folder}/1.pgo is not a whole profile" in transcript.stderr
    assert cause in transcript.stderr
    assert (folder / "out.pgo").read_text() == "old"


def test_merging_adds_counts_and_weighs_samples(read, folder):
    def values(*numbers):
        return [(VALUE_SAMPLES, 7, 0, [len(numbers)]), (VALUES, 7, 0, [f"{each} 0" for each in (*numbers, 0, 0)])]

    first = profile_text(
        ("S.Busy", (EDGE, 1, 0, [3000]), *site(3, "A" * 8), *site(5, "AB"), *values(0, 9)),
        ("S.Huge", (EDGE, 1, 0, [2**32 - 1])),
        ("S.First", (EDGE, 1, 0, [2])),
    )
    second = profile_text(
        ("S.Second", (EDGE, 1, 0, [1])),
        ("S.Huge", (EDGE, 1, 0, [3])),
        ("S.Busy", (EDGE, 1, 0, [1000]), *site(3, "B" * 8), *site(5, "BC"), *site(6, "C"), *values(9, 9)),
    )
    assert read(first, second, words=["-write", folder / "0.pgo"]).status == 0
    merged = (folder / "0.pgo").read_text()
    methods = read(merged, words=["-details", "--json"]).answers[0]["methods"]
    assert {each["method"]: each["count"] for each in methods} == {
        "S.Huge": 2**32 + 2,
        "S.Busy": 4000,
        "S.First": 2,
        "S.Second": 1,
    }
    assert [shares(each) for each in methods[1]["sites"]] == [
        {"A": 75, "B": 25},
        {"B": 50, "A": 25, "C": 25},
        {"C": 100},
        {9: 75, 0: 25},
    ]
    assert [each["il_offset"] for each in read(merged, words=["-polymorphic", "--json"]).answers[0]["sites"]] == [5]


def test_counters_in_other_places_are_not_added(read):
    transcript = read(*(profile_text(("S.M", (EDGE, at, 0, [at * 10]))) for at in [1, 3, 2]), words=["--json"])
    assert (transcript.status, [each["count"] for each in transcript.answers[0]["methods"]]) == (3, [30])
    for name, warning in zip(["0.pgo", "2.pgo"], transcript.answers[0]["warnings"], strict=True):
        assert f"{name} counts 1 of its methods in other places" in warning


def test_profiles_that_agree_outweigh_a_hotter_one(read):
    files = [profile_text(("S.M", (EDGE, at, 0, [count]))) for at, count in [(1, 20), (2, 30), (1, 20)]]
    for order in itertools.permutations(files):
        assert [each["count"] for each in read(*order, words=["--json"]).answers[0]["methods"]] == [40]


def rare(name, calls, rounds, block=13):
    """A method that is called `rounds` times, and reaches its site at 15 in `calls` of them."""
    records = [(EDGE, block, 22, [calls]), *site(15, name * min(calls, 32), 32), (EDGE, 22, 0, [rounds])]
    return profile_text(("S.Rare", *records), (f"S.Only{name}", (EDGE, 1, 0, [5])))


@pytest.mark.parametrize(
    ("runs", "samples"),
    [
        ([("A", 20, 2000), ("B", 20, 2000), ("C", 20, 2000)], {"A": 11, "B": 11, "C": 10}),
        ([("A", 16, 2000), ("B", 48, 2000)], {"A": 8, "B": 24}),
        ([("A", 20, 900000), ("B", 620, 620)], {"A": 1, "B": 31}),
        ([("A", 100, 9000), ("B", 300, 300)], {"A": 8, "B": 24}),
        # No counter is near the site.
        ([("A", 16, 2000, 18), ("B", 48, 6000, 18)], {"A": 8, "B": 24}),
    ],
)
def test_merged_shares_are_those_of_all_calls_in_any_order(read, runs, samples):
    orders = itertools.permutations(rare(*each) for each in runs)
    (merged,) = {read(*order, words=["-write", "/dev/stdout"]).stdout for order in orders}
    (method,) = read(merged, words=["-method", "S.Rare", "--json"]).answers[0]["methods"]
    assert {each["name"]: each["samples"] for each in method["sites"][0]["likely"]} == samples


def test_runs_with_other_sites_merge_alike_in_any_order(read):
    sites = [site(3, "AB") + site(9, "C"), site(5, "C") + site(3, "C" * 16, 16), site(7, "BA")]
    orders = itertools.permutations(profile_text(("S.M", (EDGE, 20, 0, [16]), *each)) for each in sites)
    (merged,) = {read(*order, words=["-write", "/dev/stdout"]).stdout for order in orders}
    (method,) = read(merged, words=["-details", "--json"]).answers[0]["methods"]
    assert [(each["il_offset"], each["samples"]) for each in method["sites"]] == [(3, 16), (5, 1), (7, 2), (9, 1)]


def test_full_sites_are_ranked_by_their_methods_count(read):
    text = profile_text(
        ("S.Cold", (EDGE, 4, 0, [80]), *site(5, "ABCDEABC")),
        ("S.Hot", (EDGE, 4, 0, [8000]), *site(5, "AAAABBBC"), *site(9, "AB")),
    )
    sites = read(text, words=["-polymorphic", "--json"]).answers[0]["sites"]
    assert [(each["method"], each["estimated_count"]) for each in sites] == [
        ("S.Hot", 8000),
        ("S.Cold", 80),
        ("S.Hot", None),
    ]
    assert "ranked by an estimate: the method's count, 8000\n" in read(text, words=["-polymorphic"]).stdout


def test_what_was_not_recorded_is_no_dominant_type(read):
    text = profile_text(("S.M", *site(1, "???????A"), *site(2, "????AAAA"), *site(3, "??AAAAAA")))
    text = text.replace(f"?, {IDENTITY}", "UNKNOWN")
    (answer,) = read(text, words=["-polymorphic", "--json"]).answers
    assert ([each["il_offset"] for each in answer["sites"]], answer["unrecorded_site_count"]) == ([1, 2], 1)
    assert "which can be one type or many: 1\n" in read(text, words=["-polymorphic"]).stdout


def test_a_profile_goes_through_pipes(cli):
    large = profile_text(*((f"S.M{i}", *site(1, "AB")) for i in range(500)))
    transcript = cli("dumppgo", "-read", "/dev/stdin", "-write", "/dev/stdout", stdin=large)
    assert (transcript.status, transcript.stdout, transcript.stderr) == (0, large, "")
    assert "line 1: the file ends" in cli("dumppgo", "-read", "/dev/stdin").stderr
    assert cli("dumppgo", "-read", "/dev/stdin", "-write", "/dev/stdout", "--json", stdin=SAMPLE).status == 2


def test_a_named_pipe_is_read_and_redirected_output_is_kept(cli, folder):
    os.mkfifo(folder / "pipe")
    words = [cli.program, "dumppgo", "-read", folder / "pipe", "-write", "/dev/stdout"]
    with (folder / "out.pgo").open("w+") as output, subprocess.Popen(words, stdout=output) as process:
        (folder / "pipe").write_text(SAMPLE)
        assert process.wait() == 0
        output.seek(0)
        assert output.read() == SAMPLE


@pytest.mark.parametrize(("path", "cause"), [("absent/a.pgo", "No such file"), (".", "Is a directory")])
def test_an_unwritable_file_fails_before_the_target_is_opened(cli, folder, path, cause):
    transcript = cli(folder / "absent.core", "dumppgo", "-write", folder / path)
    assert transcript.status == 1
    assert f"cannot write {folder / path}: {cause}" in transcript.stderr


def test_a_failed_write_leaves_the_old_file(cli, folder):
    def limit_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (folder / "in.pgo").write_text(SAMPLE)
    (folder / "out.pgo").write_text("old")
    words = [cli.program, "dumppgo", "-read", "in.pgo", "-write", "out.pgo"]
    done = subprocess.run(words, cwd=folder, preexec_fn=limit_size, capture_output=True, text=True)
    assert (done.returncode, (folder / "out.pgo").read_text()) == (1, "old")
    assert "cannot write out.pgo: File too large" in done.stderr
    assert sorted(os.listdir(folder)) == ["in.pgo", "out.pgo"]


def test_writing_keeps_a_link_and_permissions(read, folder):
    (folder / "real.pgo").touch(0o600)
    (folder / "link.pgo").symlink_to("real.pgo")
    assert read(SAMPLE, words=["-write", folder / "link.pgo"]).status == 0
    assert ((folder / "real.pgo").read_text(), (folder / "real.pgo").stat().st_mode & 0o777) == (SAMPLE, 0o600)
    assert (folder / "link.pgo").is_symlink()


@pytest.mark.parametrize(
    "words",
    [
        "-read",
        "A.b C.d",
        "A.b -method C.d",
        "-source both",
        "-read a -source static",
        "-read a -method M!A.b",
        "-source static -write a",
        "-write a -polymorphic",
        "-details -polymorphic",
        "-limit many",
    ],
)
def test_wrong_usage(cli, words):
    transcript = cli("absent.core", "dumppgo", *words.split())
    assert (transcript.status, transcript.stdout) == (2, "")
