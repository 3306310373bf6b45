"""The commands and files of the docs, as they are printed there."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support_mock_server import MockServer
from support_study import ROOT, outside_environment, run_pytest, study_folder


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def shell(script, folder):
    environment = outside_environment()
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, check=False, **options)


def succeed(script, folder):
    run = shell(script, folder)
    assert run.returncode == 0, run.stdout


@pytest.fixture
def server():
    with MockServer() as mock:
        yield mock


def test_my_own_model_and_then_a_prompt_change_in_ci(tmp_path, server):
    init, pilot, full = blocks("howto-own-model.md", "sh")
    succeed(init, tmp_path)
    folder = tmp_path / "my-study"
    (folder / "cells" / "questions.csv").write_text(*blocks("howto-own-model.md", "csv"))
    (text,) = blocks("howto-own-model.md", "toml")
    study = folder / "cells" / "mine.toml"
    study.write_text(text.replace("http://localhost:8000/v1", server.url).replace("my-served-name", "mock"))
    succeed(pilot + full, folder)
    (cell,) = json.loads((folder / "results" / "results.json").read_text())["cells"].values()
    assert cell["n"] == 4

    baseline, in_ci, record_again = blocks("howto-ci.md", "sh")
    assert in_ci in blocks("howto-ci.md", "yaml")[0]
    succeed(baseline, folder)
    server.key = "one that CI does not have"
    succeed(in_ci, folder)
    study.write_text(study.read_text().replace("Check each step", "Check every step"))
    changed = shell(in_ci, folder)
    assert changed.returncode == 1
    assert "401" in changed.stdout
    server.key = None
    succeed(record_again, folder)
    assert "post hoc" in next(folder.glob("snapshots/mine/test_cells/*.md")).read_text()


def test_the_example_of_extending(tmp_path):
    folder = study_folder(tmp_path)
    (folder / "conftest.py").write_text(*blocks("study-files.md", "python"))
    (folder / "cells" / "smol.toml").write_text(
        '[models.m]\nbackend = "constant"\nsource = "m"\n'
        '[[cells]]\nmodel = "m"\ntask = "doubles"\ntemplate = "doubt"\nextract = "equals"\n'
    )
    run = run_pytest(folder, "cells", "--results", "results")
    assert run.returncode == 0, run.stdout
    cell = json.loads((folder / "results" / "results.json").read_text())["cells"]["m_doubles_doubt"]
    assert (cell["counts"]["bothok"], cell["acc_final"]) == (10, 0.1)
