"""dotnet-dump, the reference for names and layouts."""

import re
import subprocess

from harness import front_ends, paths

# Which of the two it does with a kernel core that it cannot read changes from one core to the next.
NO_RUNTIME_OR_CRASH = "No CLR runtime found|Unhandled exception. System.ArgumentOutOfRange"


def tool():
    """dotnet-dump itself runs on our .NET 10."""
    assembly = next(
        paths.existing(paths.DEPS / ("musl/dotnet-dump" if paths.LIBC == "musl" else "dotnet-dump")).rglob(
            "dotnet-dump.dll"
        )
    )
    return [paths.runtime_root(paths.NET10) / "dotnet", "--roll-forward", "Major", assembly]


def command_line(core):
    return [*tool(), "analyze", core, "-c", "setsymbolserver -disable"]


def analyze(core, commands):
    """Each command's output."""
    script = "".join(f"{command}\n" for command in commands) + "exit\n"
    transcript = front_ends.run(command_line(core), script, DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    outputs = re.split(r"<END_COMMAND_(?:OUTPUT|ERROR)>\n", transcript.stdout)[1 : len(commands) + 1]
    assert len(outputs) == len(commands), transcript.output[-3000:]
    return outputs


def attempt(core, command):
    """All that it prints, even if it cannot open the dump or dies."""
    arguments = [str(each) for each in (*command_line(core), "-c", command, "-c", "exit")]
    environment = paths.clean_environment(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    done = subprocess.run(arguments, input=b"", capture_output=True, env=environment, timeout=front_ends.TIMEOUT)
    return (done.stdout + done.stderr).decode(errors="replace")


def labelled(text):
    """The `Label: value` lines of a command's text; the first of each label."""
    return dict(reversed(re.findall(r"^([A-Za-z][\w ]*): +(.*)$", text, re.MULTILINE)))


def stacks(core):
    """The managed frames of each thread, by OS id: (sp, ip, name), and (file, line) or None."""
    text = re.sub(r"SOS Warning: .*\n", "", analyze(core, ["clrstack -all"])[0])
    threads = {}
    for os_id, body in re.findall(r"OS Thread Id: (0x\w+).*\n((?:(?!OS Thread Id).*\n)*)", text):
        assert "Stack Walk failed" not in body, body
        frames = re.findall(r"^([0-9A-F]{16}) ([0-9A-F]{16}) ([^[\n].*?)(?: \[(/.*) @ (\d+)\])?$", body, re.MULTILINE)
        threads[int(os_id, 16)] = [
            ((int(sp, 16), int(ip, 16), name), (file, int(line)) if file else None)
            for sp, ip, name, file, line in frames
        ]
    return threads
