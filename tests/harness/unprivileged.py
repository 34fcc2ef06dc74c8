"""Runs clrlens with less permission than the tests have."""

import ctypes
import errno
import os
import shutil
import struct
import sys
import tempfile

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
SYS_PTRACE, SYS_PROCESS_VM_READV = 101, 310


def without(*capabilities):
    """A prefix for a command. Only root has any capabilities to drop."""
    dropped = ",".join(f"-{name}" for name in capabilities)
    return ["setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}"] if os.geteuid() == 0 else []


def without_call(number):
    """A prefix for a command: a seccomp filter makes this system call fail, as a container's profile may."""
    return [sys.executable, __file__, number]


class PublicCopy(tempfile.TemporaryDirectory):
    """A copy of a program that any user can run."""

    def __init__(self, program):
        super().__init__()
        os.chmod(self.name, 0o755)
        self.program = shutil.copy(program, self.name)

    def __enter__(self):
        return self.program


def _exec_filtered(number, command):
    load_number, jump_if_equal, give, fail, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    set_no_new_privileges, set_seccomp, filtered = 38, 22, 2
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, number),
        (give, 0, 0, fail | errno.EPERM),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(set_no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(set_seccomp, ctypes.c_ulong(filtered), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
    os.execv(command[0], command)


if __name__ == "__main__":
    _exec_filtered(int(sys.argv[1]), sys.argv[2:])
