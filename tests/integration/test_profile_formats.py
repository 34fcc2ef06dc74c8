"""Each of clrprof's files, read by another program, must tell what the table of the same run tells."""

import json
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
from harness import paths
from harness.burn import Burn, read_folded

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = '</text><script>alert("x")</script>&amp; ];\'é\x01\n'


@pytest.fixture(scope="module")
def burn(tmp_path_factory):
    with Burn(paths.NET10, tmp_path_factory.mktemp("burn"), DOTNET_PerfMapEnabled="0") as process:
        process.run_only("Markup", "Deep=5", "Layers")
        yield process


def profile(cli, burn, path):
    (answer,) = cli.answers(burn.pid, f"clrprof -seconds 0.25 -hz 500 -o {path}")
    assert answer["file"] == str(path)
    assert any(MARKUP in each["name"] for each in answer["functions"])
    return answer


def shown(name):
    return re.sub(r"[\x00-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", name)


def label(function):
    return function["name"] + (f" [{function['tier']}]" if function["tier"] else "")


def expected(answer, measure, escape=shown):
    counts = Counter()
    for function in answer["functions"]:
        counts[escape(label(function))] += function[measure]
    return +counts


def check_stacks(answer, stacks, escape):
    own, totals, threads = Counter(), Counter(), Counter()
    for (thread, *frames), count in stacks.items():
        threads[thread] += count
        own[frames[-1]] += count
        totals.update(dict.fromkeys(frames, count))
    assert threads == {each["name"]: each["total"] for each in answer["threads"]}
    assert own == expected(answer, "self", escape)
    assert totals == expected(answer, "total", escape)
    assert threads.total() == answer["samples"]


def summary(answer):
    seconds = answer["duration_ns"] // 10**6 / 1000
    return (
        f"process {answer['pid']}: {answer['samples']} samples of cpu-clock in {seconds:.3f} s, "
        f"one per 2.000 ms, {answer['dropped']} dropped"
    )


def test_folded(cli, burn, folder):
    answer = profile(cli, burn, folder / "p.folded")
    check_stacks(answer, read_folded(folder / "p.folded"), lambda name: shown(name).replace(";", ":"))


def test_speedscope(cli, burn, folder):
    answer = profile(cli, burn, folder / "p.speedscope.json")
    file = json.loads((folder / "p.speedscope.json").read_text())
    (events,) = file["profiles"]
    stacks, stack, now = Counter(), [], events["startValue"]
    for event in events["events"]:
        assert event["at"] >= now
        stacks[tuple(stack)] += (event["at"] - now) // answer["period"]
        now = event["at"]
        name = file["shared"]["frames"][event["frame"]]["name"]
        if event["type"] == "O":
            stack.append(name)
        else:
            assert stack.pop() == name
    assert (stack, now, events["unit"], file["name"]) == ([], events["endValue"], "nanoseconds", summary(answer))
    check_stacks(answer, +stacks, str)


def test_flame_graph(cli, burn, folder):
    answer = profile(cli, burn, folder / "p.svg")
    root = ElementTree.parse(folder / "p.svg").getroot()
    assert root.find(f"{SVG}title").text == summary(answer)
    assert len(list(root.iter(f"{SVG}script"))) == 1
    kinds = {shown(label(function)): function["kind"] for function in answer["functions"]}
    stacks, stack = Counter(), []
    for frame in root.find(".//*[@id='frames']")[1:]:
        name, samples, own = re.match(r"(.*)\n(\d+) samples .*, (\d+) self", frame[0].text).groups()
        stack[int(frame.get("data-at").split()[2]) - 1 :] = [name]
        stacks[tuple(stack)] += int(own)
        assert float(frame.get("width")[:-1]) == pytest.approx(100 * int(samples) / answer["samples"], abs=1e-3)
        assert frame[1].get("class")[:-1] == (kinds[name] if stack[1:] else "thread")
    check_stacks(answer, +stacks, shown)


def run_tool(name, *arguments):
    assert shutil.which(name), f"{name} is missing: run scripts/setup --full"
    command = [name, *map(str, arguments)]
    return subprocess.run(
        command,
        check=True,
        capture_output=True,
        text=True,
        timeout=120,
        env=paths.clean_environment(GOTOOLCHAIN="local"),
    ).stdout


@pytest.mark.slow
def test_pprof_reads_it(cli, burn, folder):
    answer = profile(cli, burn, folder / "p.pb.gz")
    pprof = ["go", "tool", "pprof", "-symbolize=none", "-nodefraction=0"]
    top = run_tool(*pprof, "-sample_index=samples", "-top", folder / "p.pb.gz")
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*)", top, re.MULTILINE)
    assert +Counter({name: int(own) for own, _, name in rows}) == expected(answer, "self")
    assert {name: int(total) for _, total, name in rows} == expected(answer, "total")
    raw = run_tool(*pprof, "-raw", folder / "p.pb.gz")
    assert f"Comment: {summary(answer)}\nPeriodType: cpu-clock nanoseconds\nPeriod: 2000000\n" in raw
    assert set(re.findall(r"thread:\[(.*)\]", raw)) == {each["name"] for each in answer["threads"]}
    assert re.search(r"/libcoreclr.so [0-9a-f]{40} \[FN\]", raw)


PROBE = """<script>
const say = (id, value) => document.documentElement.setAttribute("data-" + id, value);
const chosen = frames.find(frame => frame.depth === 1 &amp;&amp; frame.label === "Deep");
const width = frame => frame.element.children[1].getBoundingClientRect().width;
const drawnThreads = () => frames.filter(frame => frame.depth === 1 &amp;&amp; width(frame) > 0).length;
chosen.element.children[1].dispatchEvent(new MouseEvent("click", {bubbles: true}));
say("zoomed", [drawnThreads(), Math.round(width(chosen) / width(frames[0]) * 100)]);
dispatchEvent(new KeyboardEvent("keydown", {key: "Escape"}));
say("reset", drawnThreads());
prompt = () => "work.deep(";
dispatchEvent(new KeyboardEvent("keydown", {key: "/"}));
</script></svg>"""


@pytest.mark.slow
def test_a_browser_zooms_and_searches(cli, burn, folder):
    answer = profile(cli, burn, folder / "p.svg")
    page = folder / "probed.svg"
    page.write_text((folder / "p.svg").read_text().removesuffix("</svg>\n") + PROBE)
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", f"--user-data-dir={folder}/browser", *offline, "--dump-dom"]
    root = ElementTree.fromstring(run_tool("chromium", *options, page.as_uri()))
    assert (root.get("data-zoomed"), root.get("data-reset")) == ("1,100", str(len(answer["threads"])))
    (deep,) = (each for each in answer["functions"] if "Work.Deep(" in each["name"])
    assert root.find(".//*[@id='search']").text.startswith(f"work.deep(: {deep['total']} samples, ")
