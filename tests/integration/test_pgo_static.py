"""The static profiles of ReadyToRun images, held to the JIT's listings and to what crossgen2 was given."""

import re
import shutil
import subprocess

import pytest
from harness import paths
from harness.profiles import PGO, Profiled, line_of, listings, methods_of, profile_answers, shares

slow = pytest.mark.slow


def test_static_counts_are_what_the_jit_reads(cli, version, folder):
    settings = {"DOTNET_TieredPGO": "0", "DOTNET_TC_CallCountThreshold": "1", "DOTNET_TC_CallCountingDelayMs": "0"}
    settings["PGO_PAUSES"] = "1"
    listing = folder / "all.asm"
    with Profiled(version, folder, **settings, DOTNET_JitDisasm="*", DOTNET_JitStdOutFile=str(listing)) as process:
        (answer,) = profile_answers(cli, process.pid, "-details")
        (written,) = cli.answers(process.pid, f"dumppgo -write {folder}/none.pgo")
        process.send("")
        process.process.wait()
    assert answer["totals"]["dynamic"] == 0
    assert "there is no profile to write" in written["error"]["message"]
    assert not (folder / "none.pgo").exists()
    # The JIT writes parameters in its own way, so a name stands for all its overloads and instantiations.
    calls = {}
    for method in answer["methods"]:
        name = re.sub(r"\[.*\]", "", re.sub(r"\]\]\.(?=.*\[\[)", "]]\n.", method["method"].split("(")[0]))
        calls.setdefault(name.replace("\n", ""), []).append(method["calls"])
    compared = 0
    for name, code in listings(listing):
        for reported in re.findall(r"with Static PGO: fgCalledCount is (\S+)", code):
            ours = calls[".".join(re.sub(r"\[.*\]", "", part) for part in name.split(":"))]
            if reported == "100":
                # The JIT's stand-in where it has no counts, or discards them.
                assert {None, 0, 100} & set(ours), (name, ours)
                continue
            assert any(each == pytest.approx(float(reported), rel=1e-6) for each in ours), (name, reported, ours)
            compared += 1
    assert compared >= 20


@slow
def test_a_dynamic_profile_hides_the_static_one(cli, major, folder):
    settings = {"DOTNET_TC_CallCountThreshold": "1", "DOTNET_TC_CallCountingDelayMs": "0"}
    with Profiled(major, folder, **settings) as process:
        both, static = methods_of(cli, process.pid, "", "-source static")

    def keys(methods, source):
        return {(each["token"], each["method"].split("(")[0]) for each in methods if each["source"] == source}

    hidden = keys(static, "static") & keys(both, "dynamic")
    assert keys(both, "static") == keys(static, "static") - hidden
    assert sum("[[" in name for _, name in hidden) >= 5


@pytest.mark.parametrize("image", ["Pgo.dll", pytest.param("all.r2r.dll", marks=slow)])
def test_a_static_profile_is_what_crossgen_was_given(cli, version, folder, image):
    """The debuggee's Mibc.cs has the values."""
    run = {"check": True, "capture_output": True, "env": paths.clean_environment()}
    subprocess.run([paths.runtime_root(version) / "dotnet", PGO, "mibc", folder / "made.mibc"], **run)
    options = ["-O", "--embed-pgo-data", "--mibc", folder / "made.mibc", "-r", paths.framework(version) / "*.dll"]
    options += ["-o", folder / image] + (["--composite"] if image != "Pgo.dll" else [])
    subprocess.run([paths.DEPS / "crossgen2" / version / "crossgen2", PGO, *options], **run)
    for name in ["Pgo.pdb", "Pgo.runtimeconfig.json"]:
        shutil.copy(PGO.with_name(name), folder)
    with Profiled(version, folder, folder / "Pgo.dll", DOTNET_TieredPGO="0") as process:
        (few,), (generic,), (stale,) = methods_of(
            cli, process.pid, "Pgo.Work.Few", "Pgo.Work.Generic", "Pgo.Work.Overloaded"
        )
    assert (few["source"], few["origin"], int(few["method_desc"], 16)) == ("static", image, process.method("Few"))
    lid = "Pgo.Box`1+Lid`1[[System.Int32, System.Private.CoreLib],[Pgo.Tag, Pgo]]"
    assert [(site["kind"], site["line"], shares(site)) for site in few["sites"]] == [
        ("call", line_of("few virtual"), {lid: 75}),
        ("call", line_of("few interface"), {"Pgo.Circle": 100}),
        ("call", line_of("few delegate"), {"Pgo.Square.Corners()": 75}),
        ("cast", line_of("few cast"), {"Pgo.Circle[]": 75}),
    ]
    assert generic["method"] == "Pgo.Work.Generic[[Pgo.Tag, Pgo]](!!0, Int32)"
    assert [block["count"] for block in generic["blocks"]] == [70700, 700, 70000]
    assert (stale["stale"], stale["calls"], stale["blocks"]) == (True, None, [])
    assert [(edge["from"], edge["count"], edge["line"]) for edge in stale["edges"]] == [(1, 5, None)]
