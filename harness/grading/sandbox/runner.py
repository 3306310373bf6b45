"""Runs inside the sandbox. It reports "ready" before the program, and the token only after its last line."""

import marshal
import os
import resource
import sys


def main() -> None:
    layouts, token, packages, cpu_seconds, memory_bytes = marshal.loads(sys.stdin.buffer.read())
    limits = {
        resource.RLIMIT_CPU: max(1, round(cpu_seconds)),
        resource.RLIMIT_FSIZE: 8 << 20,
        resource.RLIMIT_NOFILE: 64,
        resource.RLIMIT_CORE: 0,
    }
    if sys.platform != "darwin":  # there the watcher outside holds the memory limit
        limits[resource.RLIMIT_AS] = memory_bytes
    for name, limit in limits.items():
        resource.setrlimit(name, (limit, limit))
    report, write, leave = os.dup(1), os.write, os._exit
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    sys.path += packages
    write(report, b"ready\n")
    for source in layouts:
        try:
            program = compile(source, "solution.py", "exec")
        except SyntaxError:
            continue
        if "random" in source:
            __import__("random").seed(0)
        # Not "__main__", so that a demonstration under that guard stays out of the verdict.
        module = sys.modules["solution"] = type(sys)("solution")
        try:
            exec(program, module.__dict__)
            write(report, token)
        finally:
            leave(0)


if __name__ == "__main__":
    main()
