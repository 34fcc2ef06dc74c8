"""How the Python API's sessions begin, stop, end and fail."""

# ruff: noqa: F821 - the functions that run elsewhere have the names of harness.scripts.PRELUDE

import gzip
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import paths
from harness.core_editor import CoreEditor
from harness.debuggee import TIMEOUT, Debuggee

pytest_plugins = ["harness.objects", "harness.scripts"]


def stop_and_go(pid):
    def states():
        found = set()
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/stat") as stat:
                found.add(stat.read().rpartition(")")[2].split()[0])
        return found

    def read_all(session):
        customer = session.static("Objects.Samples.Customer")
        walk, items = session.objects(), iter(customer.Orders)
        uses = [lambda: customer.name, customer.to_python, lambda: session.roots_of(customer)]
        uses += [lambda: next(walk), lambda: next(items)]
        for use in uses:
            use()
        return customer, uses

    def check_stale(uses, words):
        for use in uses:
            with raises(clrlens.StaleError, words):
                use()
        assert "t" not in states()

    with raises(ZeroDivisionError), clrlens.attach(pid) as session:
        assert states() == {"t"}
        before, uses = read_all(session)
        session.command("clrhang -dot /dev/null")
        assert (before.name, states()) == ("Ada", {"t"})
        session.resume()
        check_stale(uses, "earlier stop")
        after, later_uses = read_all(session)
        assert states() == {"t"}
        assert (after.address == before.address, after == before) == (True, False)
        assert repr(before) == f"<stale object at {before.address:#x}>"
        with raises(clrlens.StaleError):
            before.name  # noqa: B018
        child = os.fork()
        if not child:
            with raises(clrlens.StaleError, "forked"):
                session.threads()
            session.close()
            os._exit(7)
        assert (os.WEXITSTATUS(os.waitpid(child, 0)[1]), states()) == (7, {"t"})
        raise ZeroDivisionError
    check_stale([*later_uses, session.threads, session.resume], "closed")
    session.close()

    orphan = clrlens.attach(pid).static("Objects.Samples.Customer")
    assert (orphan.name, states()) == ("Ada", {"t"})
    del orphan
    assert "t" not in states()
    # A busy machine drops samples.
    with clrlens.attach(pid, allow_partial=True) as session:
        session.command("clrprof -wall -seconds 0.1")
        assert "t" not in states()
    return True


def test_a_process_is_stopped_just_as_long_as_documented(python, objects10):
    assert python.call_bare(stop_and_go, objects10.pid)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["pass", "1 / 0", "os._exit(1)", "os.kill(os.getpid(), 9)"])
def test_the_process_runs_on_however_python_ends(python, own_zoo, ending):
    line = f"import clrlens, os; kept = next(clrlens.attach({own_zoo.pid}).objects()); print('held', flush=True)"
    done = subprocess.run(
        [python.program, "-c", f"{line}; {ending}"], capture_output=True, env=python.environment, timeout=TIMEOUT
    )
    assert done.stdout == b"held\n"
    assert own_zoo.ask("quiet") == "quiet"


def hold_two(one, other):
    import subprocess

    def blocked():
        child = subprocess.check_output(["grep", "SigBlk", "/proc/self/status"])
        return signal.pthread_sigmask(signal.SIG_BLOCK, []), int(child.split()[1], 16)

    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    first, second = clrlens.attach(one), clrlens.attach(other)
    assert blocked() == (set(), 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    first.close()
    second.close()
    return blocked() == ({signal.SIGUSR1}, 1 << signal.SIGUSR1 - 1)


@pytest.mark.slow
def test_sessions_leave_the_signal_mask_alone(python, objects10, own_zoo):
    assert python.call_bare(hold_two, objects10.pid, own_zoo.pid)


def attach_twice(first, pid):
    customer = first.static("Objects.Samples.Customer")
    for thread in (pid, max(map(int, os.listdir(f"/proc/{pid}/task")))):
        with raises(clrlens.UsageError, "close it first"):
            clrlens.attach(thread)
    assert customer.name == "Ada"
    first.resume()
    with clrlens.attach(pid), raises(clrlens.UsageError, "close it first"):
        first.threads()
    return first.static("Objects.Samples.Customer").name


@pytest.mark.slow
def test_a_second_session_is_told_of_the_first(python, objects10):
    assert python.call(objects10.pid, attach_twice, objects10.pid) == "Ada"


def outlive(pid, allow_partial):
    def has_memory(thread):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/statm") as sizes:
            return sizes.read().split()[0] != "0"

    session = clrlens.attach(pid, allow_partial=allow_partial)
    customer = session.static("Objects.Samples.Customer")
    walks = [session.objects(), session.objects("Objects.Order")]
    next(walks[0])
    os.kill(pid, signal.SIGKILL)
    while any(map(has_memory, os.listdir(f"/proc/{pid}/task"))):
        time.sleep(0.01)
    uses = [
        lambda: session.static("Objects.Samples.Customer"),
        lambda: list(walks[0]),
        lambda: list(walks[1]),
        lambda: list(session.objects()),
        lambda: session.static("Objects.Statics.Absent"),
        lambda: customer.name,
        lambda: customer.Absent,
        lambda: session.object_at(customer.address),
        lambda: session.roots_of(customer),
        lambda: session.command("dumpobj Objects.Samples.All"),
        session.threads,
    ]
    for use in uses:
        with raises(clrlens.NoTargetError, "exited"):
            use()
    session.resume()
    with raises(clrlens.NoTargetError):
        session.static("Objects.Samples.Customer")
    return True


@pytest.mark.slow
@pytest.mark.parametrize("allow_partial", [False, True])
def test_a_process_that_is_killed_is_no_target(python, folder, allow_partial):
    with Debuggee(paths.NET10, folder, paths.OBJECTS) as process:
        assert python.call_bare(outlive, process.pid, allow_partial)


def fail_to_open(core, other_process):
    for attempt, kind, words in [
        (clrlens.current, clrlens.NoTargetError, "use open() or attach()"),
        (lambda: clrlens.open(core + ".absent"), clrlens.NoTargetError, ".absent"),
        (lambda: clrlens.open(""), clrlens.NoTargetError, ""),
        (lambda: clrlens.open(sys.executable), clrlens.Error, "core dump"),
        (lambda: clrlens.open(core, search=core), clrlens.UsageError, "it is a file"),
        (lambda: clrlens.open(core, search=["/", "/\0"]), ValueError, "null"),
        (lambda: clrlens.attach(0), clrlens.UsageError, "not a process id"),
        (lambda: clrlens.attach(os.getpid()), clrlens.UsageError, "itself"),
        (lambda: clrlens.attach(other_process), clrlens.NoRuntimeError, ""),
        (clrlens.open(core).resume, clrlens.UsageError, "attach()"),
        (
            lambda: clrlens.open(core).roots_of(next(clrlens.open(core).objects())),
            clrlens.UsageError,
            "another session",
        ),
    ]:
        with raises(kind, words) as caught:
            attempt()
    with open(f"/proc/{other_process}/status") as status:
        assert "TracerPid:\t0\n" in status.read()
    return caught[0].code


def test_what_cannot_be_opened_says_why(python, objects10):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert python.call_bare(fail_to_open, objects10.core, other.pid) == "usage"


def read_damaged(core, broken):
    import pickle

    session = clrlens.open(core)
    walk, found = session.objects(type="Objects.Order"), []
    with raises(clrlens.PartialError, "bytes of the heap were skipped") as caught:
        found.extend(order.Id for order in walk)
    assert pickle.loads(pickle.dumps(caught[0])).warnings == caught[0].warnings != []
    with raises(clrlens.StaleError, "has failed"):
        next(walk)
    with raises(clrlens.PartialError) as caught:
        session.command("dumpheap -stat")
    assert caught[0].result["skipped_bytes"] > 0
    customer = session.static("Objects.Samples.Customer")
    with raises(clrlens.PartialError) as caught:
        session.roots_of(customer)
    assert caught[0].result[0].name == "Objects.Samples.Customer"
    for use in (lambda: customer.Orders[broken], customer.Orders.to_python):
        with raises(clrlens.Error, "is not an object"):
            use()

    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        assert [order.Id for order in clrlens.open(core, allow_partial=True).objects("Objects.Order")] == found
    assert [(each.category, each.filename) for each in told] == [(clrlens.PartialWarning, "<stdin>")]

    assert customer.name == "Ada"
    os.truncate(core, 4096)
    with raises(clrlens.UnreadableError, "Open the dump again"):
        customer.name  # noqa: B018
    with raises(clrlens.StaleError):
        customer.name  # noqa: B018
    return found


def test_a_partial_answer_does_not_pass_for_whole(python, cli, objects10, folder):
    (order,) = cli.complete(objects10.core, "dumpobj Objects.Samples.Customer.Orders[2]")
    damaged = CoreEditor(objects10.core, folder / "damaged.core")
    damaged.set_pointer(int(order["address"], 16), 0x1234)
    assert python.call_bare(read_damaged, damaged.path, 2) == [100, 101, 103, 104]


def read_mini_dump(session):
    warnings.simplefilter("ignore", clrlens.Notice)
    with raises(clrlens.Error, "mini or triage dump"):
        list(session.objects())
    return len(session.command("eeversion")["version"]) > 0


@pytest.mark.slow
def test_a_mini_dump_has_no_heap_to_walk(python, own_zoo):
    assert python.call(own_zoo.dump("mini"), read_mini_dump)


def walk_during_a_gc(session):
    for _ in range(2000):
        try:
            session.objects()
        except clrlens.PartialError as error:
            if "a GC is in progress" in str(error):
                return True
        session.resume()
        time.sleep(0.002)
    return False


@pytest.mark.slow
def test_a_walk_does_not_begin_during_a_gc(python, folder):
    with Debuggee(paths.NET10, folder, paths.HEAP) as process:
        process.ask("churn")
        assert python.call(process.pid, walk_during_a_gc)


def find_files(core, folder):
    with raises(clrlens.MissingFileError):
        clrlens.open(core).threads()
    return clrlens.open(core, search=folder).command("eeversion")["version"]


@pytest.mark.slow
def test_search_finds_the_files_of_a_compressed_dump(python, folder):
    root = Path(shutil.copytree(paths.runtime_root(paths.NET10), folder / "runtime"))
    with Debuggee(paths.NET10, folder, paths.HEAP, root) as process:
        core = process.dump("heap")
    shutil.rmtree(root)
    (folder / "core.gz").write_bytes(gzip.compress(core.read_bytes(), 1))
    assert python.call_bare(find_files, folder / "core.gz", paths.framework(paths.NET10)) == paths.NET10


def interrupt(session):
    def on_timer(*_):
        # Only inside a call is the session busy, so this shows that the call itself has looked for signals.
        with contextlib.suppress(clrlens.StaleError):
            try:
                first.type_name  # noqa: B018
            except clrlens.NotReadyError:
                signal.setitimer(signal.ITIMER_REAL, 0)
                with raises(clrlens.NotReadyError):
                    session.close()
                raise failure from None

    first = next(session.objects())
    signal.signal(signal.SIGALRM, on_timer)
    walks = []
    works = {
        KeyboardInterrupt: lambda: session.command("verifyheap"),
        TimeoutError: lambda: walks.append(session.objects()) or list(walks[-1]),
    }
    for failure, work in works.items():
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        with raises(failure):
            for _ in range(2000):
                work()
    return sum(node.Weight for node in session.objects(type="Heap.Node"))


def test_a_signals_handler_can_end_a_call(python, heaps):
    heap = heaps(paths.NET10, "workstation")
    assert python.call(heap.core, interrupt) == sum(range(heap.report["nodes"]))


def share(session, is_attached):
    from concurrent.futures import ThreadPoolExecutor

    def weigh(nodes):
        total = 0
        for node in nodes:
            total += node.Weight
            if node.Weight % 1000 == 0:
                session.command("dumpheap -stat")
        return total

    def weigh_until_closed():
        while True:
            try:
                assert weigh(session.objects(type="Heap.Node")) == total
            except clrlens.StaleError as error:
                if "closed" in str(error):
                    return

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        total = sum(pool.map(weigh, [session.objects(type="Heap.Node")] * 4))
        workers = [pool.submit(weigh_until_closed) for _ in range(3)]
        for _ in range(10):
            session.resume() if is_attached else session.command("setclrpath /")
            session.code_heaps()
        session.close()
        for worker in workers:
            worker.result()
    return total


@pytest.mark.parametrize("kind", ["heap", pytest.param("live", marks=pytest.mark.slow)])
def test_threads_can_share_a_session_and_an_iterator(python, heaps, kind):
    heap = heaps(paths.NET10, "workstation")
    assert python.call(heap.pid if kind == "live" else heap.core, share, kind == "live") == sum(range(5000))


def test_the_manuals_examples_give_what_it_shows(python, objects10, folder):
    manual = (paths.ROOT / "docs/scripting.md").read_text().replace("Shop.", "Objects.")
    (folder / "manual.txt").write_text(manual.replace("app.core", str(objects10.core)))
    options = f"module_relative=False, globs={{'pid': {objects10.pid}}}, optionflags=doctest.ELLIPSIS"
    done = python.run("-c", f"import doctest; print(tuple(doctest.testfile('{folder}/manual.txt', {options})))")
    assert done.output == f"(0, {manual.count('>>> ')})\n"
