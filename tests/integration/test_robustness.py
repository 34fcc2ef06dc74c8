"""Every command on damaged dumps, and without memory. tests/robustness has the programs, which do the checking."""

import shutil

import pytest
from harness import campaign, paths
from harness.campaign import OPTIMIZED, SANITIZED, run_program

SUBJECTS = [(name, version) for name in campaign.SUBJECTS for version in paths.MAJORS]
# For each subject, which makes 10008 in all. Each has seeds of its own.
SANITIZED_RUNS = 334
OPTIMIZED_RUNS = 500
# On a sound dump these can still refuse their argument: a method without a profile, an object that is dead.
MAY_REFUSE = {"dumppgo", "retained", "pe", "dumpil", "clrcrash"}


def test_every_command_is_in_the_campaign_or_reads_no_dump(cli):
    (answer,) = cli("help", "--json").answers
    names = {command["name"] for command in answer["commands"]}
    assert names == set(campaign.ARGUMENTS) | campaign.NOT_FOR_DUMPS
    assert not set(campaign.ARGUMENTS) & campaign.NOT_FOR_DUMPS


def check_campaign(totals, runs):
    print(totals)
    assert (totals["runs"], totals["findings"]) == (runs, 0)
    assert totals["complete"] + totals["partial"] + totals["failed"] == runs * len(campaign.ARGUMENTS)
    assert set(totals["refused"]) <= MAY_REFUSE
    # The damage is noticed, but does not stop the commands at the door.
    assert totals["complete"] > totals["failed"]
    assert totals["partial"] + totals["failed"] > 0


def test_a_short_campaign(cli, zoo10, folder):
    dump = zoo10.targets["heap"]
    script = campaign.write_script(cli, dump, folder / "script", most=1)
    check_campaign(run_program(SANITIZED / "damage_campaign", dump, script, 1, 8), 8)


def test_a_short_sweep_of_failing_allocations(zoo11, folder):
    script = folder / "script"
    script.write_text("clrstack -all -a\ndumpheap -stat\nclrinfo\n")
    totals = run_program(SANITIZED / "allocation_sweep", zoo11.targets["heap"], script, 2, 2)
    assert totals["tried"] >= 15
    assert totals["findings"] == 0


@pytest.fixture(scope="module", params=SUBJECTS, ids="-".join)
def subject(request, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    dump = campaign.make_dump(*request.param, folder)
    yield dump, campaign.write_script(cli, dump, folder / "script"), SUBJECTS.index(request.param)
    # A seed reproduces a run only on the same dump.
    if not request.session.testsfailed:
        shutil.rmtree(folder)


@pytest.mark.robustness
@pytest.mark.parametrize(
    ("programs", "first", "runs"),
    [(SANITIZED, 0, SANITIZED_RUNS), (OPTIMIZED, SANITIZED_RUNS, OPTIMIZED_RUNS)],
    ids=["sanitized", "optimized"],
)
def test_the_whole_campaign(subject, programs, first, runs):
    dump, script, number = subject
    check_campaign(run_program(programs / "damage_campaign", dump, script, 1000 * number + first, runs), runs)


@pytest.mark.robustness
@pytest.mark.parametrize(
    ("name", "version"),
    [("hangs", paths.NET10), ("objects", paths.NET10), ("tasks", paths.NET11), ("zoo", paths.NET11)],
)
def test_the_whole_sweep_of_failing_allocations(cli, name, version, folder):
    dump = campaign.make_dump(name, version, folder)
    script = campaign.write_script(cli, dump, folder / "script")
    totals = run_program(SANITIZED / "allocation_sweep", dump, script, 4, 1)
    print(totals)
    assert totals["tried"] == totals["sites"] > 1000
    assert totals["findings"] == 0
