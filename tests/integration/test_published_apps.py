"""Apps that carry their own runtime: self-contained, single-file, trimmed and composite."""

import json
import shutil

import pytest
from harness import backtraces, paths, published, sos
from harness.all_commands import check_kind, check_right_or_partial, take_moment

pytestmark = pytest.mark.slow


@pytest.fixture(
    scope="module", params=[(major, form) for major in paths.MAJORS for form in published.FORMS], ids="-".join
)
def app(request, cli, tmp_path_factory):
    """The last test ends it."""
    version, form = request.param
    folder = tmp_path_factory.mktemp("published")
    with published.PublishedScenes(version, folder, form) as scenes:
        scenes.form = form
        # A single-file app writes only full dumps.
        scenes.core = scenes.dump("collect" if form in published.BUNDLES else "heap", "own.core")
        yield scenes
    shutil.rmtree(folder)


def test_stacks_and_heap(front_end, app):
    for target in (app.pid, app.core):
        stacks, strings, info = front_end.complete(target, "clrstack -all", "dumpheap -strings -stat", "clrinfo")
        app.check_own_stacks(stacks)
        assert {"plain", "stackalloc"} <= {each["value"] for each in strings["strings"]}
        assert info["runtime"]["version"] == app.version


def test_the_debuggers_own_backtraces(debugger, app):
    for target in (app.pid, app.core):
        app.check_own_stacks(backtraces.as_answer(backtraces.all_threads(debugger, target)))


def test_frames_equal_dotnet_dump(cli, app):
    core = app.core if app.form in published.BUNDLES else app.full
    if app.form in published.BUNDLES:
        assert "Can not load or initialize libmscordaccore.so" in sos.analyze(core, ["clrstack -all"])[0]
        return
    ours = cli.complete(core, "clrstack -all")[0]["threads"]
    assert {
        thread["os_id"]: [(int(each["sp"], 16), int(each["ip"], 16), each["method"]) for each in thread["frames"]]
        for thread in ours
    } == {os_id: [frame for frame, _ in frames] for os_id, frames in sos.stacks(core).items()}


def test_it_is_listed(cli, app):
    (listed,) = (each for each in cli("ps", "--json").answers[0]["processes"] if each["pid"] == app.pid)
    assert listed["version"] == app.version


def test_every_command_on_other_kinds_then_without_the_files(cli, app):
    moment = take_moment(cli, app, ["heap", "mini", "kernel"])
    check_kind(cli, moment, "kernel")
    check_right_or_partial(cli, moment, "mini")
    # createdump finds no DAC in a single-file app, and then leaves out much.
    (check_right_or_partial if app.form in published.BUNDLES else check_kind)(cli, moment, "heap")

    moved = app.home.rename(app.folder / "moved")
    (without,) = cli.answers(moment.dumps["kernel"], "clrstack -all")
    assert not without["complete"]
    assert str(app.home) in json.dumps(without, ensure_ascii=False)
    app.check_own_stacks(cli.answers(moment.dumps["kernel"], "clrstack -all", search=[moved])[0])
    names = {
        frame["method"]
        for thread in cli.complete(moment.dumps["full"], "clrstack -all")[0]["threads"]
        for frame in thread["frames"]
    }
    assert "Stacks.Parking.Park()" in names
