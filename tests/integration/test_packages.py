"""Installs from a clone and from both packages, outside the checkout. One build of the committed files serves all."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from harness import backtraces, front_ends, paths
from harness.scenes import lines_below_park
from harness.unprivileged import AS_NOBODY

pytestmark = pytest.mark.slow

IS_ROOT = os.geteuid() == 0
OWN_MOUNTS = ["unshare", "--mount", *([] if IS_ROOT else ["--map-root-user"])]
DEBUGGERS = {"debian": Path("/usr/bin"), "newest": paths.DEPS / "debuggers/bin"}
LIBC = {"libc.so.6", "ld-linux-x86-64.so.2"}
DOCUMENTS = "share/doc/clrlens"


def succeeds(*command, **environment):
    transcript = front_ends.run(command, **environment)
    assert transcript.status == 0, transcript.output[-3000:]
    return transcript.stdout


@pytest.fixture(scope="module")
def outside():
    """A folder that any user can read."""
    with tempfile.TemporaryDirectory(prefix="clrlens-packages-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def clone(outside):
    succeeds("git", "clone", "--quiet", paths.ROOT.as_uri(), outside / "clone")
    return outside / "clone"


@pytest.fixture(scope="module")
def packages(clone):
    done = subprocess.run([clone / "scripts/package"], capture_output=True, text=True, timeout=3600)
    assert done.returncode == 0, done.stderr[-3000:]
    return dict(zip(["deb", "tarball"], map(Path, done.stdout.splitlines()), strict=True))


@pytest.fixture(scope="module")
def from_clone(clone, packages, outside):
    succeeds("cmake", "--install", packages["deb"].parent, "--prefix", outside / "prefix")
    return outside / "prefix"


@pytest.fixture(scope="module")
def from_tarball(packages, outside):
    place = outside / "my tools"
    place.mkdir()
    succeeds("tar", "-xzf", packages["tarball"], "-C", place)
    (top,) = place.iterdir()
    return top


def dpkg(root, *words):
    """With a copy of this machine's list of packages, so that the dependencies are checked."""
    if not root.exists():
        for name in ("info", "updates"):
            (root / "var/lib/dpkg" / name).mkdir(parents=True)
        shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
        shutil.copy("/var/lib/dpkg/info/format", root / "var/lib/dpkg/info")
    options = ["--force-not-root", "--force-script-chrootless", "--path-include=*", f"--log={root}/var/log"]
    succeeds("dpkg", f"--root={root}", *options, *words, PATH="/usr/sbin:/usr/bin:/sbin:/bin")


@pytest.fixture(scope="module")
def from_deb(packages, outside):
    dpkg(outside / "system", "--install", packages["deb"])
    return outside / "system/usr"


@pytest.fixture(scope="module")
def case(all_scenes, outside):
    """A full dump as `core`, with the app's files."""
    folder = shutil.copytree(paths.STACKS.parent, outside / "case")
    shutil.copyfile(all_scenes(paths.NET10).full, folder / "core")
    return folder


def check_lines(scenes, places):
    """Against the thread's own StackTrace."""
    own = [(each["file"], each["line"]) for each in scenes.threads["plain"]["frames"] if each["file"]]
    assert lines_below_park(places) == own != []


def check_cli(scenes, command):
    (answer,) = front_ends.run([*command, "clrstack", "-all", "--json"]).answers
    assert (answer["complete"], answer.get("error")) == (True, None), answer["warnings"]
    (thread,) = (each for each in answer["threads"] if each["os_id"] == scenes.os_id("plain"))
    check_lines(scenes, [(each["file"], each["line"]) for each in thread["frames"]])


def check_bt(scenes, command, name, debuggers, *more):
    """`command` ends with the target."""
    if name == "gdb":
        flag, options = "-ex", ["-nx", "-batch", "-iex", "set debuginfod enabled off"]
    else:
        flag, options = "-o", ["-x", "--batch", "-O", "settings set symbols.enable-external-lookup false"]
    options += [word for line in [*backtraces.ALL_THREADS[name], *more] for word in (flag, line)]
    folder = paths.existing(DEBUGGERS[debuggers] / name).parent
    output = succeeds(*command, *options, PATH=f"{folder}:/usr/bin:/bin", HOME="/nonexistent")
    frames = backtraces.parse(output)[scenes.os_id("plain")]
    check_lines(scenes, [(each.file, each.line) for each in frames if each.is_managed])
    return output


@pytest.mark.parametrize("way", ["from_clone", "from_deb", "from_tarball"])
def test_the_main_job_as_a_plain_user_through_a_link(request, way, scenes10, case, outside):
    prefix = request.getfixturevalue(way)
    (outside / way).symlink_to(prefix / "bin/clrlens")
    program = [*(AS_NOBODY if IS_ROOT else []), outside / way]
    check_cli(scenes10, [*program, "--search", case, case / "core"])
    for name in ("gdb", "lldb"):
        check_bt(scenes10, [*program, "--search", case, name, case / "core"], name, "debian")
    assert succeeds(*program, "init", "gdb") == f"source {prefix}/lib/clrlens/clrlens-gdb.py\n"
    assert succeeds(*program, "init", "python") == f"{prefix}/lib/clrlens/python\n"
    script = "import sys; sys.path.append(sys.argv[1]); import clrlens\n"
    script += "print(clrlens.open(sys.argv[2]).command('eeversion')['version'])"
    python = [*program[:-1], "/usr/bin/python3", "-c", script]
    assert succeeds(*python, prefix / "lib/clrlens/python", case / "core") == f"{paths.NET10}\n"
    (page,) = prefix.glob("share/man/man1/*")
    assert page.name == ("clrlens.1.gz" if way == "from_deb" else "clrlens.1")
    assert succeeds("gzip", "-dcf", page) == succeeds(*program, "--man")
    assert "complete -F" in (prefix / "share/bash-completion/completions/clrlens").read_text()


@pytest.mark.parametrize("name", ["gdb", "lldb"])
@pytest.mark.parametrize(
    ("way", "debuggers"), [("from_deb", "newest"), ("from_tarball", "newest"), ("from_tarball", "debian")]
)
def test_one_build_serves_old_and_new_debuggers_on_a_process(request, way, debuggers, name, scenes10, tmp_path):
    program = request.getfixturevalue(way) / "bin/clrlens"
    tracer = f"$(sed -n 's/^TracerPid:\\s*//p' /proc/{scenes10.pid}/status)"
    (tmp_path / "maps").write_text(f"cat /proc/{tracer}/maps\n")
    shell = f"{'shell' if name == 'gdb' else 'platform shell'} sh {tmp_path}/maps"
    output = check_bt(scenes10, [program, name, "-p", scenes10.pid], name, debuggers, shell)
    assert f"{program.parents[1]}/lib/clrlens/libclrlens-preload.so\n" in output


def test_the_program_alone_in_a_root_with_nothing_but_libc(from_tarball, scenes10, case, outside):
    root = outside / "bare"
    shutil.copytree(case, root / "case", copy_function=os.link)
    for name in ("proc", "lib", "lib64"):
        (root / name).mkdir()
    shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", root / "lib")
    shutil.copy("/lib64/ld-linux-x86-64.so.2", root / "lib64")
    shutil.copy(from_tarball / "bin/clrlens", root)
    enter = 'mount --rbind /proc "$0/proc" && PATH=$PATH:/usr/sbin exec chroot "$0" /clrlens "$@"'
    program = [*OWN_MOUNTS, "sh", "-c", enter, root]
    check_cli(scenes10, [*program, "--search", "/case", "/case/core"])
    for words in (["init", "gdb"], ["init", "lldb"], ["init", "python"], ["gdb", "/case/core"], ["lldb", "/case/core"]):
        transcript = front_ends.run([*program, *words])
        assert (transcript.status, transcript.stdout) == (1, "")
        assert "is absent: this program is here without the folder /lib/clrlens." in transcript.stderr
    check_cli(scenes10, [root / "clrlens", "-p", scenes10.pid])


def binaries(prefix):
    return [prefix / "bin/clrlens", *(each for each in prefix.glob("lib/**/*.so*") if not each.is_symlink())]


def test_what_the_tarball_needs_and_exports(from_tarball):
    def from_system(file):
        found = re.findall(r"^\t(?:\S+ => )?(/.*|not found)(?: \(0x\w+\))$|(not found)", succeeds("ldd", file), re.M)
        return {Path(path or missing).name for path, missing in found if not path.startswith(str(from_tarball))}

    def exports(file):
        return succeeds("nm", "--dynamic", "--defined-only", "--just-symbols", file).split()

    python, lldb = (
        from_tarball / "lib/clrlens" / name for name in ("python/clrlens/_clrlens.abi3.so", "libclrlens-lldb.so")
    )
    assert from_system(from_tarball / "bin/clrlens") == from_system(python) == LIBC
    assert from_system(lldb) == LIBC | {"libstdc++.so.6", "libgcc_s.so.1", "libm.so.6"}
    assert exports(python) == ["PyInit__clrlens"]
    assert exports(lldb) == ["_ZN4lldb16PluginInitializeENS_10SBDebuggerE"]
    needed = re.findall(r"GLIBC_2\.(\d+)", succeeds("readelf", "--version-info", *binaries(from_tarball)))
    assert f"glibc 2.{max(map(int, needed))} or later" in (paths.ROOT / "docs/install.md").read_text()


def test_the_tarball_has_the_notices_and_the_sources_that_the_licences_ask_for(from_tarball, clone):
    third_party = from_tarball / DOCUMENTS / "third-party"
    notices = {each.name.split("_")[0]: each.read_text() for each in third_party.glob("*.copyright")}
    libraries = "bzip2 elfutils jansson libbsd libedit libmd libzstd ncurses protobuf-c xz-utils zlib"
    assert sorted(notices) == libraries.split()
    assert notices["jansson"] == Path("/usr/share/doc/libjansson4/copyright").read_text()
    assert "The clrlens authors" in (from_tarball / DOCUMENTS / "LICENSE").read_text()
    for name in ("NOTICE", "LGPL-3", "GPL-3"):
        assert "General Public License" in (third_party / name).read_text()
    version = succeeds("dpkg-query", "--show", "--showformat=${source:Version}", "libelf-dev")
    described = re.findall(
        r"^ \w{64} (\d+) (\S+)$", (third_party / f"sources/elfutils_{version}.dsc").read_text(), re.M
    )
    assert described
    assert [((third_party / "sources" / name).stat().st_size, name) for _, name in described] == [
        (int(size), name) for size, name in described
    ]
    with tarfile.open(third_party / "sources/clrlens.tar.gz") as own:
        assert sorted(own.getnames()) == [
            f"clrlens/{each}" for each in succeeds("git", "-C", clone, "ls-files").split()
        ]


def test_the_deb_declares_its_needs_and_leaves_nothing_behind(packages, outside):
    def names(field):
        return set(re.findall(r"(?:^|[,|] )([\w.+-]+)", succeeds("dpkg-deb", "--field", packages["deb"], field)))

    assert {"libc6", "libdw1", "libelf1", "libedit2", "libjansson4", "libstdc++6"} <= names("Depends")
    assert {"gdb", "lldb", "libcurl4"} <= names("Recommends") - names("Depends")
    root = outside / "passing"
    dpkg(root, "--install", packages["deb"])
    assert "License: Expat\n Permission is hereby" in (root / "usr" / DOCUMENTS / "copyright").read_text()
    assert not (root / "usr/lib/clrlens/libraries").exists()
    load = succeeds(root / "usr/bin/clrlens", "init", "gdb").strip()
    succeeds("gdb", "-nx", "-batch", "-ex", load, PYTHONDONTWRITEBYTECODE=None)
    assert (root / "usr/lib/clrlens/__pycache__").exists()
    dpkg(root, "--remove", "clrlens")
    assert [each for each in root.glob("usr/**/*") if "clrlens" in str(each.relative_to(root))] == []


@pytest.mark.parametrize(
    ("hidden", "left_out", "targets"),
    [("/usr/lib/llvm-*/include", "lldb", {"clrlens_python"}), ("/usr/lib/*/pkgconfig", "gdb", {"clrlens-lldb"})],
)
def test_a_build_says_which_front_end_it_leaves_out(clone, hidden, left_out, targets, folder):
    # In the place of those folders comes one that has the files of pkg-config, but for Python's.
    (folder / "instead").mkdir()
    for each in Path("/usr/lib").glob("*/pkgconfig/*.pc"):
        if not each.name.startswith("python"):
            shutil.copy(each, folder / "instead")
    hide = f'for each in {hidden}; do mount --bind "$0" "$each"; done; exec "$@"'
    configure = [*OWN_MOUNTS, "sh", "-ec", hide, folder / "instead", "cmake", "-S", clone, "-B", folder / "build"]
    transcript = front_ends.run(configure, PKG_CONFIG_PATH=None)
    assert transcript.status == 0, transcript.output
    assert re.findall(r"so the (\w+) extension", " ".join(transcript.stderr.split())) == [left_out]
    built = set(succeeds("cmake", "--build", folder / "build", "--target", "help").split())
    assert built & {"clrlens", "clrlens_python", "clrlens-lldb"} == {"clrlens", *targets}
    assert "need both extensions" in front_ends.run([*configure, "-DCLRLENS_PACKAGES=ON"], PKG_CONFIG_PATH=None).stderr
