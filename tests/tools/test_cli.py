import os
import signal
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from pointlk.data import read_cloud
from pointlk.tools.cli import COMMANDS

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")
APPLY = "apply", "m.txt", "a.csv", "b.ply"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("X,Y,Z,Code\n1.5,2.5,3.5,WALL\n")
    np.savetxt("m.txt", np.eye(4))
    return tmp_path


def after(code):
    """The command line of a `pointlk` that first runs `code`."""
    return [sys.executable, "-c", f"from pointlk.tools import cli\n{code}\ncli.main()", *APPLY]


def test_version_and_short_help(pointlk):
    assert pointlk("--version")[:2] == (0, f"pointlk {version('pointlk')}\n")
    for command in [], *([name.replace("_", "-")] for name in COMMANDS):
        status, output, _ = pointlk(*command, "-h")
        assert status == 0 and "--help" in output and "bool" not in output.lower()


# A command that prints much before it writes, as `align` does before its report.
TALKS_FIRST = """
import pointlk.data as data
write = data.write_moved
data.write_moved = lambda *a, **k: print("words " * 50_000, flush=True) or write(*a, **k)
"""


@posix
@pytest.mark.parametrize("redirection", ["", ">&-", ">&- 2>&- <&-", "2>&1"])
def test_files_are_written_though_nobody_reads_the_output(redirection):
    unread, pipe = os.pipe()
    os.close(unread)
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *after(TALKS_FIRST)]
    done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    os.close(pipe)
    assert done.returncode == 0 and done.stderr in ("", "pointlk: b.ply cannot hold: Code\n")
    assert read_cloud("b.ply").points.tolist() == [[1.5, 2.5, 3.5]]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_under_the_output_is_reported_after_the_files_are_written(folder):
    command = ["sh", "-c", '"$@" >/dev/full', "sh", *after(TALKS_FIRST)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "standard output cannot be written" in done.stderr
    assert (folder / "b.ply").exists()


@posix
def test_sigterm_while_writing_leaves_nothing(folder):
    stopped = """
import os, time
from pointlk.data.formats import ply
ply.write = lambda stream, path: (path.write_text("half"), os.kill(os.getpid(), 15), time.sleep(9))
"""
    done = subprocess.run(after(stopped), capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, b"")
    assert sorted(path.name for path in folder.iterdir()) == ["a.csv", "m.txt"]


def test_a_name_that_the_output_cannot_spell_is_no_error(folder):
    (folder / "a.csv").rename("隧道.csv")
    command = [sys.executable, "-m", "pointlk.tools.cli", "info", "隧道.csv"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u96a7\u9053.csv" in output
