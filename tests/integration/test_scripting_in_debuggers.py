"""The Python API on a debugger's own session."""

# ruff: noqa: F821 - the functions that run elsewhere have the names of harness.scripts.PRELUDE

import pexpect
import pytest
from harness import paths
from harness.debuggee import TIMEOUT
from harness.scripts import InDebugger

pytest_plugins = ["harness.objects"]


def follow_debugger(session, folder):
    from concurrent.futures import ThreadPoolExecutor

    def run(line):
        if "gdb" in sys.modules:
            return sys.modules["gdb"].execute(line, to_string=True)
        answer = sys.modules["lldb"].SBCommandReturnObject()
        sys.modules["lldb"].debugger.GetCommandInterpreter().HandleCommand(line, answer)
        assert answer.Succeeded(), answer.GetError()
        return answer.GetOutput()

    session.command(f"setclrpath {folder}")
    assert folder in run("clr setclrpath")
    with clrlens.current() as other:
        customer = other.static("Objects.Samples.Customer")
    run("clr dumpheap -stat")
    assert (customer.name, customer) == ("Ada", session.static("Objects.Samples.Customer"))
    with raises(clrlens.UsageError, "attach()"):
        session.resume()
    # A finalizer could do the same.
    usual, clrlens._scalars.EnumValue = clrlens._scalars.EnumValue, lambda _: run("clr clrfiles")
    with raises(Exception, "in the middle of another call"):
        session.static("Objects.Statics.Colour")
    clrlens._scalars.EnumValue = usual
    with ThreadPoolExecutor(1) as pool:
        elsewhere = pool.submit(lambda: customer.name)
    if "gdb" in sys.modules:
        assert "main thread" in str(elsewhere.exception())
    else:
        assert elsewhere.result() == "Ada"

    lenient = clrlens.current(allow_partial=True)
    for action in (lambda: lenient.command("clrprof -wall -seconds 0.1"), lambda: run("detach")):
        customer, walk = session.static("Objects.Samples.Customer"), session.objects()
        action()
        for use in (customer.to_python, walk.__next__):
            with raises(clrlens.StaleError):
                use()
    with raises(clrlens.NoTargetError):
        session.threads()
    return True


@pytest.mark.slow
def test_the_debuggers_own_session_is_followed(debugger, objects10, folder):
    assert InDebugger(debugger).call(objects10.pid, follow_debugger, folder)


# lldb 21 shows nothing of a command that was interrupted, so the exception is kept.
ENDLESS_SCRIPT = """
import clrlens
session = clrlens.current()
try:
    print("be" + "gun", flush=True)
    while True:
        list(session.objects())
except BaseException as error:
    ending = type(error).__name__
"""


@pytest.mark.slow
def test_ctrl_c_ends_a_script_in_a_debugger(debugger, heaps):

    word = "python" if debugger.name == "gdb" else "script"
    arguments = [debugger.name, str(heaps(paths.NET10, "workstation").core)]
    arguments += ["-nx", "-iex", "set pagination off"] if debugger.name == "gdb" else ["-x"]
    environment = paths.clean_environment(TERM="dumb", **debugger.environment)
    with pexpect.spawn(str(paths.INSTALLED_CLI), arguments, env=environment, timeout=TIMEOUT) as terminal:

        def enter(code, expected):
            # gdb 18 drops what was typed ahead.
            terminal.expect(rf"\({debugger.name}\) $")
            terminal.sendline(f"{word} {code}")
            terminal.expect_exact(expected)

        enter(f"exec({ENDLESS_SCRIPT!r})", "begun")
        terminal.sendintr()
        weigh = "sum(node.Weight for node in session.objects('Heap.Node'))"
        enter(f"print(ending, {weigh})", f"KeyboardInterrupt {sum(range(5000))}")
