"""The macOS sandbox: sandbox-exec with a profile that denies whatever it does not name."""

import os
import shutil
import sys
import tempfile
from contextlib import ExitStack

from harness.errors import SandboxError
from harness.grading.sandbox.python import READABLE, Jail

# Homebrew's Python links to libraries in its Cellar.
_LIBRARIES = (
    "/usr/lib",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/private/var/db/dyld",
    "/opt/homebrew/Cellar",
    "/usr/local/Cellar",
)
_PROFILE = """
(version 1)
(deny default)
(allow process-exec file-read* file-map-executable {readable})
(allow file-read* (literal "/") (literal "/dev/urandom") (literal "/dev/random"))
(allow file-read* file-write* (literal "/dev/null") (subpath (param "SCRATCH")))
(allow file-read-metadata)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name "kern.hostname" "kern.version" "kern.usrstack64" "kern.maxfilesperproc" "kern.argmax"))
"""


def jail(stack: ExitStack) -> Jail:
    program = shutil.which("sandbox-exec")
    if program is None:
        raise SandboxError(
            "generated code runs only in a sandbox, and sandbox-exec was not found: "
            "it comes with macOS, so put /usr/bin on PATH"
        )
    scratch = os.path.realpath(stack.enter_context(tempfile.TemporaryDirectory()))
    framework = [sys.base_prefix] if getattr(sys, "_framework", "") else []
    paths = {
        f"READ{index}": os.path.realpath(path)
        for index, path in enumerate([*_LIBRARIES, *READABLE, *framework])
    }
    profile = _PROFILE.format(readable=" ".join(f'(subpath (param "{name}"))' for name in paths))
    # Paths go in as parameters, so that none needs quoting.
    parameters = [
        part for name, path in (paths | {"SCRATCH": scratch}).items() for part in ("-D", f"{name}={path}")
    ]
    return Jail([program, "-p", profile, *parameters], scratch)
