"""Runs inside the sandbox. It reports "ready" before the program, and the token only with an outcome."""

import marshal
import os
import resource
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

PROGRAM, TESTS = "solution.py", "tests.py"


def main() -> None:
    layouts, control, suite, token, packages, cpu_seconds, memory_bytes = marshal.loads(
        sys.stdin.buffer.read()
    )
    limits = {
        resource.RLIMIT_CPU: round(cpu_seconds) + 5,  # in case the watcher outside dies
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
    try:
        outcome = attempt(layouts, suite)
        write(report, token + outcome[:200].encode())
        if outcome == "pass" and control and attempt(control, suite) != "pass":
            write(report, b" unlike the control")
    finally:
        leave(0)


def attempt(layouts: list[str], suite: Any) -> str:
    try:
        run(layouts, *suite)
    except BaseException as error:
        return blame(error)
    return "pass"


def run(layouts: list[str], tests: str, calls: str, for_pytest: tuple[str, ...]) -> None:
    program = first_that_compiles(layouts)
    if any("random" in source for source in (*layouts, tests)):
        __import__("random").seed(0)
    # Not "__main__" yet, so that the program's own demonstration under that guard stays out of the verdict.
    module = sys.modules["solution"] = type(sys)("solution")
    names = module.__dict__
    exec(program, names)
    programs_own = dict(names)
    sys.modules["__main__"] = module
    names |= {"__name__": "__main__", "__file__": TESTS, "exit": names.get("exit", sys.exit)}
    # These two would run the program's own tests too, and then exit.
    if "unittest" in tests:
        vars(__import__("unittest"))["main"] = lambda *_, **__: None
    if "pytest" in tests or for_pytest:
        pytest: Any = __import__("pytest")
        run_pytest, pytest.main = pytest.main, lambda *_, **__: 0
    try:
        exec(compile(tests, TESTS, "exec"), names)
    except SystemExit as error:
        if error.code or is_from_program(error):
            raise
    exec(compile(calls, TESTS, "exec"), names)
    if for_pytest:
        # Fixtures and setup functions go along. The program's tests, and those already called, do not.
        own = {name: each for name, each in names.items() if each is not programs_own.get(name)}
        collect(run_pytest, {name: own[name] for name in own if name in for_pytest or name[:4] != "test"})


def first_that_compiles(layouts: list[str]) -> Any:
    for source in layouts[:-1]:
        try:
            return compile(source, PROGRAM, "exec")
        except SyntaxError:
            continue
    return compile(layouts[-1], PROGRAM, "exec")


class BrokenTests(Exception):
    """No program could pass."""


def collect(run_pytest: Any, names: dict[str, Any]) -> None:
    """Run these functions and classes under pytest, and raise the first failure."""
    import inspect

    import pytest

    module = type(sys)("tests")
    module.__dict__.update(names)
    errors: list[BaseException] = []
    reports: list[Any] = []

    class Tests(pytest.Module):
        def _getobj(self) -> Any:
            return module

    class Plugin:
        def pytest_collection(self, session: Any) -> bool:
            session.items = list(session.genitems(Tests.from_parent(session, path=session.path / TESTS)))
            return True

        def pytest_collectreport(self, report: Any) -> None:
            if report.failed:
                errors.append(BrokenTests(report.longreprtext.strip().rpartition("\n")[2]))

        def pytest_pyfunc_call(self, pyfuncitem: Any) -> None:
            if inspect.iscoroutinefunction(test := pyfuncitem.obj):
                pyfuncitem.obj = lambda **fixtures: __import__("asyncio").run(test(**fixtures))

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(self, call: Any) -> Any:
            report = yield
            error = call.excinfo and call.excinfo.value
            if isinstance(error, pytest.FixtureLookupError):
                errors.append(BrokenTests(f"no fixture is named {error.argname}"))
            elif report.failed or (
                report.skipped and not hasattr(report, "wasxfail") and is_from_program(error)
            ):
                errors.append(error or AssertionError())
            if report.when == "call" or report.skipped:
                reports.append(report)
            return report

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-x", "--tb=no", "--assert=plain", "--capture=sys", "--noconftest", "-c", os.devnull]
    status = run_pytest(
        [*options, "--rootdir=.", "-p", "no:cacheprovider", "-p", "no:faulthandler"], [Plugin()]
    )
    if errors:
        raise errors[0]
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise AssertionError  # the program ended the session
    if reports and all(report.skipped and not hasattr(report, "wasxfail") for report in reports):
        raise BrokenTests("every test is skipped")


def frames(error: BaseException | None) -> list[Any]:
    found, trace = [], error.__traceback__ if error else None
    while trace:
        found.append(trace.tb_frame)
        trace = trace.tb_next
    return found


def is_from_program(error: BaseException | None) -> bool:
    """pytest turns unittest's skip into its own, which keeps the first as its context."""
    chain = frames(error) + frames(error and error.__context__)
    return any(frame.f_code.co_filename == PROGRAM for frame in chain)


def blame(error: BaseException) -> str:
    """The outcome that `sandbox.run` gives for this error."""
    if isinstance(error, BrokenTests):
        return f"broken {error}"
    loading = [
        frame.f_globals.get("__name__", "")
        for frame in frames(error)[1:]
        if frame.f_code.co_name == "<module>" and frame.f_code.co_filename.startswith("/")
    ]
    absent = [error.name or ""] if isinstance(error, ModuleNotFoundError) else []
    package = next(iter(loading + absent), "")
    # A part that an installed package lacks, as in `import os.paths`, is the program's mistake.
    if package and (loading or "." not in package):
        package = package.partition(".")[0]
        return f"needs {package}" if is_from_program(error) else f"broken they cannot import {package}"
    if isinstance(error, PermissionError) and error.errno == 1 and not is_from_program(error):
        return "broken they start a process, which the sandbox forbids"
    return "fail"


if __name__ == "__main__":
    main()
