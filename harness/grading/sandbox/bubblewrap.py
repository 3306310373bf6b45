"""The Linux sandbox: bubblewrap's namespaces, and a system-call filter against new processes."""

import errno
import os
import platform
import shutil
import struct
import subprocess
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from harness.errors import SandboxError
from harness.grading.sandbox.python import READABLE, Jail

HINT = "bubblewrap needs user namespaces, which containers and AppArmor can forbid"
_LIBRARIES = ("/usr/lib", "/usr/lib64", "/usr/local/lib", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store")
_SCRATCH_BYTES = 32 << 20


class _Calls(NamedTuple):
    architecture: int
    clone: int
    refused: tuple[int, ...]  # fork and vfork where they exist, unshare, shmget


_CALLS = {
    "x86_64": _Calls(0xC000003E, 56, (57, 58, 272, 29)),
    "aarch64": _Calls(0xC00000B7, 220, (97, 194)),
}
_CLONE3 = 435
_CLONE_THREAD = 0x10000
_X32_CALLS = 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_BITS, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000


def jail(stack: ExitStack) -> Jail:
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxError(
            "generated code runs only in a sandbox, and bubblewrap is not installed: "
            "apt install bubblewrap (or dnf install bubblewrap)"
        )
    rules, writer = os.pipe()
    stack.callback(os.close, rules)
    with os.fdopen(writer, "wb") as pipe:
        pipe.write(_no_new_processes())
    command = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    command += ["--seccomp", str(rules), "--dev", "/dev", "--remount-ro", "/dev"]
    command += [*_scratch_options(program), "/scratch", "--chdir", "/scratch"]
    command += ["--setenv", "HOME", "/scratch", "--setenv", "TMPDIR", "/scratch"]
    for path in (*_LIBRARIES, *READABLE):
        command += ["--ro-bind-try", path, path]
    return Jail([*command, "--remount-ro", "/", "--"], "/", (rules,))


@cache
def _scratch_options(program: str) -> list[str]:
    """A scratch folder of bounded size; a read-only one where bubblewrap is too old to bound it."""
    usage = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
    return ["--size", str(_SCRATCH_BYTES), "--tmpfs"] if b"--size" in usage else ["--dir"]


def _no_new_processes() -> bytes:
    """A seccomp program that allows threads but no process. RLIMIT_NPROC would not bind root."""
    calls = _CALLS.get(platform.machine())
    if calls is None:
        raise SandboxError(f"the code sandbox supports {' and '.join(_CALLS)}, not {platform.machine()}")
    refuse = (_RETURN, 0, 0, _FAIL_WITH | errno.EPERM)
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, calls.architecture), refuse]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    for number in calls.refused:
        steps += [(_IF_EQUAL, 0, 1, number), refuse]
    # A filter cannot see clone3's flags. Told that it does not exist, the C library uses clone.
    steps += [(_IF_EQUAL, 0, 1, _CLONE3), (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)]
    steps += [(_IF_EQUAL, 0, 3, calls.clone), (_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_BITS, 1, 0, _CLONE_THREAD)]
    steps += [refuse, (_RETURN, 0, 0, _ALLOW)]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
