"""Commands as whole processes: what they import, and the child that runs the networks."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

from pointlk.backbones import describe_checkpoint, load_model, shipped_models
from pointlk.data import write_matrix, write_points
from pointlk.data.simulation import simulate
from pointlk.registration import align

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")
ALIGN = "align a.laz b.laz"
SLOW = {"torch", "scipy.linalg", "scipy.special", "polars", "rich", "numba.np.linalg"}

# Runs each command line in turn. Prints their statuses, and the modules that were loaded.
RUN = """
import json, sys
from pointlk.tools import cli
statuses = []
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        cli.main()
    except SystemExit as stop:
        statuses.append(stop.code)
print(json.dumps([statuses, list(sys.modules)]))
"""
# Does something to the child, or to both processes, as the first stage in the child starts.
INTERRUPTED = """
import os, signal, sys
from pointlk.tools import cli
from pointlk.tools.solving import launch
solve = launch._solve_in
def interrupted(child, errors, task, progress):
    print(child.pid, flush=True)
    return solve(child, errors, task, lambda stage: {action})
launch._solve_in = interrupted
cli.main()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    source, target = simulate("drift", 0, step=1.0, spacing=5)
    write_points(folder / "a.laz", source.points, source.intensity)
    write_points(folder / "b.laz", target.points, target.intensity)
    write_points(folder / "part.ply", target.points[target.points[:, 0] > 8])
    write_points(folder / "line.ply", np.arange(99.0)[:, None] * [1, 2, 3])
    write_matrix(folder / "m.txt", source.pose_in(target))
    (folder / "cut.laz").write_bytes((folder / "a.laz").read_bytes()[:9000])
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def run(*lines, first=""):
    """The statuses, the modules, the lines of output and the errors."""
    done = subprocess.run(
        [sys.executable, "-c", first + RUN, *lines], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    *output, last = done.stdout.splitlines()
    statuses, modules = json.loads(last)
    return statuses, set(modules), output, done.stderr


def test_help_and_files_need_nothing_slow():
    statuses, modules, *_ = run("--help", "align --help", "info a.laz", "apply m.txt a.laz c.ply")
    assert statuses == [0] * 4
    assert modules & {*SLOW, "numba"} == set()


def test_commands_that_need_no_network_do_not_import_pytorch():
    no_window = "from pointlk.tools.window import launch\nlaunch.launch = lambda scene: None"
    statuses, modules, *_ = run(
        "simulate sites --stations 2 --step 3",
        "view a.laz b.laz --matrix m.txt",
        "view a.laz",
        "models",
        "models igcn-classifier",
        "compare a.laz b.laz --matrix m.txt --registration-mm 2 --csv sections.csv",
        first=no_window,
    )
    assert statuses == [0] * 6
    assert "torch" not in modules


def test_opening_a_job_does_not_import_pytorch():
    assert "torch" not in run(first="import pointlk.tools.viewing.job")[1]


@pytest.mark.parametrize("name", shipped_models())
def test_a_header_alone_gives_the_number_of_parameters(name):
    assert describe_checkpoint(name)[1] == sum(map(torch.numel, load_model(name).parameters()))


def test_refusals_do_not_import_pytorch():
    refused = [
        "align missing.laz b.laz",
        "align cut.laz b.laz",
        "align line.ply b.laz",
        f"{ALIGN} -o b.laz",
        f"{ALIGN} --model missing",
        f"{ALIGN} --init-within 1",
        f"{ALIGN} --stages guess",
        f"{ALIGN} --units furlongs",
        f"{ALIGN} --ignore 900,900,900,901,901,901",
        "compare a.laz cut.laz",
        "compare a.laz b.laz --matrix m.txt --same-grid",
        "view a.laz line.ply",
    ]
    statuses, modules, output, errors = run(*refused)
    assert (statuses, output) == ([2] * len(refused), [])
    assert "torch" not in modules and errors.count("\n") == len(refused)


def test_the_child_gives_the_result_that_python_does():
    stable = [-50, -50, -50, 6, 50, 50]
    expected = align("a.laz", "b.laz", ignore="part.ply", stable=[stable]).to_dict()
    options = f"--ignore part.ply --stable={','.join(map(str, stable))} --json"
    statuses, modules, output, _ = run(f"{ALIGN} {options}")
    result = json.loads(output[0])
    assert statuses == [0] and "torch" not in modules
    assert result.pop("seconds").keys() == expected.pop("seconds").keys()
    assert result == json.loads(json.dumps(expected))


def test_a_plain_align_loads_nothing_else_that_is_slow():
    align("a.laz", "b.laz")  # compiling needs more
    in_one_process = "import pointlk.data.cloud as cloud\ncloud.HELD_WHOLE = 20_000"
    statuses, modules, *_ = run(ALIGN, first=in_one_process)
    assert statuses == [0]
    assert modules & {*SLOW, "torch._dynamo", "sympy"} == {"torch"}


def test_the_childs_refusal_is_one_line():
    statuses, _, output, errors = run(f"{ALIGN} --device abacus")
    assert (statuses, output) == ([2], [])
    assert errors.startswith("pointlk: there is no device 'abacus'") and errors.count("\n") == 1


@posix
@pytest.mark.parametrize(
    ("action", "status", "message"),
    [
        ("os.killpg(0, signal.SIGINT)", 130, ""),
        ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM, ""),
        ("child.kill()", 1, "pointlk: the aligning process stopped with status -9"),
    ],
)
def test_a_stop_leaves_no_child_no_file_and_no_traceback(folder, action, status, message):
    command = [sys.executable, "-c", INTERRUPTED.format(action=action), *ALIGN.split()]
    done = subprocess.run(
        [*command, "--matrix", "new.txt"], capture_output=True, text=True, start_new_session=True
    )
    assert done.returncode == status and "Traceback" not in done.stderr
    assert message in done.stderr and not (folder / "new.txt").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int(done.stdout), 0)


def test_a_process_that_has_trained_ends_in_silence():
    step = "import torch\ntorch.optim.AdamW([torch.zeros(1, requires_grad=True)]).step()"
    statuses, _, _, errors = run("info a.laz", first=step)
    assert (statuses, errors) == ([0], "")
