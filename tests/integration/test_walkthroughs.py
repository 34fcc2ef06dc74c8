"""The walk-throughs of the manual, on the service that they describe."""

import re
import xml.dom.minidom

import pytest
from harness import manual, paths
from harness.shop import Shop

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(major, folder):
    with Shop(major, folder) as service:
        yield service


def walk(cli, shop, heading):
    replay = manual.Replay(cli, shop.folder, shop.pid)
    for block in manual.blocks("docs/walkthroughs.md", heading, "console"):
        replay.check(block)


def test_a_crash(cli, shop):
    shop.crash()
    walk(cli, shop, "A crash")
    (first_screen,) = re.findall(r"```console\n(.*?)```", (paths.ROOT / "README.md").read_text(), re.DOTALL)
    manual.Replay(cli, shop.folder, shop.pid).check(first_screen)


def test_a_hang(cli, shop):
    shop.hang()
    walk(cli, shop, "A hang")


# The insides of a delegate are different in .NET 11.
@pytest.mark.parametrize("major", [paths.NET10])
def test_a_leak(cli, shop):
    shop.leak(200)
    before = shop.dump("heap", "before.core")
    shop.leak(1000)
    walk(cli, shop, "A leak")
    plain, whole = (cli.run(shop.pid, f"heapdiff {before} {more}").stdout for more in ("", "-limit 1000"))
    assert len(plain.splitlines()) < 20 < len(whole.splitlines())


def test_high_cpu(cli, shop):
    with shop.searching():
        walk(cli, shop, "High CPU")
    assert "Shop.Catalog.Distance" in xml.dom.minidom.parse(str(shop.folder / "cpu.svg")).toxml()


def test_a_folder_of_dumps_is_sorted_by_defect(cli, folder):
    for version in paths.MAJORS:
        with Shop(version, folder) as shop:
            shop.hang()
            shop.dump("heap", f"hang-{version}.core")
            shop.crash().rename(folder / f"crash-{version}.core")
    with Shop(paths.NET10, folder) as shop:
        shop.dump("heap", "well.core")
    (folder / "empty.core").touch()
    (script,) = manual.blocks("docs/triage.md", "A folder of dumps", "sh")
    transcript = manual.shell(cli, script, folder)
    assert "empty.core" in transcript.stdout, transcript.output
    found = {line.rpartition(" ")[0]: line.rpartition(" ")[2] for line in transcript.stdout.splitlines()}
    crash = "unhandled-exception System.Collections.Generic.KeyNotFoundException"
    crash += " in System.Collections.Generic.Dictionary`2.get_Item < Shop.Orders.Bill"
    assert set(found) == {f"2 {crash}", "2 deadlock in Shop.Bank.Transfer", "1 nothing found", "1 failed"}
    assert (found["1 nothing found"], found["1 failed"]) == ('["well.core"]', '["empty.core"]')
