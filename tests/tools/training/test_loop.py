"""The training loop, on a task small enough to check exactly. `torchrun` also runs this file."""

import csv
import math
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from pointlk.data import InputError
from pointlk.tools.training import distributed, loop
from pointlk.tools.training.journal import Journal


class Regression:
    name, metric, learning_rate = "line", "closeness", 0.05

    def __init__(self, spoilt=lambda step: False, dropout=0.1):
        torch.manual_seed(0)
        layers = nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(dropout), nn.Linear(8, 1)
        self.network, self.spoilt, self.calls = nn.Sequential(*layers), spoilt, 0

    def loss(self, rng):
        self.calls += 1
        inputs = torch.tensor(rng.normal(size=(32, 3)), dtype=torch.float32)
        inputs = inputs * (math.nan if self.spoilt(self.calls) else 1)
        return (self.network(inputs)[:, 0] - inputs.sum(1)).square().mean()

    def validate(self):
        return math.exp(-(self.network(torch.eye(3)) - 1).square().mean().item())


def fit(task, steps=40, minutes=1, **options):
    return loop.fit(task, minutes=minutes, steps=steps, seed=1, **options)


def weights(task):
    return torch.cat([tensor.flatten() for tensor in task.network.state_dict().values()])


def stop_at(share):
    def on_step(status, done):
        if done >= share:
            raise KeyboardInterrupt

    return on_step


def test_learns_and_leaves_a_log_and_curves(tmp_path):
    task, lines = Regression(), []
    with Journal(tmp_path / "m.safetensors") as journal:
        outcome = fit(task, journal=journal, on_step=lambda status, done: lines.append(status))
    assert outcome.before < 0.7 < 0.9 < outcome.after == pytest.approx(task.validate())
    assert lines[-1].endswith("0:00:00 left")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.curves.png", "m.metrics.csv"]
    rows = list(csv.DictReader(journal.log.read_text().splitlines()))
    assert [int(row["step"]) for row in rows] == list(range(0, 41, 5))
    assert float(rows[-1]["loss"]) < float(rows[1]["loss"])


class DrawnAhead(Regression):
    def draw(self, rng):
        assert threading.current_thread() is not threading.main_thread()
        if self.spoilt(0):
            raise InputError("no batch")
        return torch.tensor(rng.normal(size=(32, 3)), dtype=torch.float32)

    def loss(self, inputs):
        return (self.network(inputs)[:, 0] - inputs.sum(1)).square().mean()


def test_batches_drawn_ahead_give_the_same_weights_and_leave_no_thread():
    plain, ahead, threads = Regression(), DrawnAhead(), threading.active_count()
    assert fit(plain) == fit(ahead)
    assert torch.equal(weights(plain), weights(ahead))
    assert threading.active_count() == threads


def test_an_error_in_drawing_a_batch_reaches_the_caller():
    with pytest.raises(InputError, match="no batch"):
        fit(DrawnAhead(spoilt=lambda step: True))


def test_a_resumed_run_matches_an_unbroken_one(tmp_path):
    output, unbroken, resumed = tmp_path / "m.safetensors", Regression(), Regression()
    expected = fit(unbroken)
    with pytest.raises(KeyboardInterrupt):
        fit(Regression(), journal=Journal(output, {"seed": 1}), on_step=stop_at(0.55))
    with pytest.raises(InputError, match="--resume"):
        Journal(output, {"seed": 1})
    with pytest.raises(InputError, match="had seed 1, not 2"):
        Journal(output, {"seed": 2}, resume=True)
    assert fit(resumed, journal=Journal(output, {"seed": 1}, resume=True)) == expected
    assert resumed.calls == 20
    assert torch.equal(weights(resumed), weights(unbroken))
    finished = Regression()
    assert fit(finished, journal=Journal(output, {"seed": 1}, resume=True)) == expected
    assert finished.calls == 0
    assert torch.equal(weights(finished), weights(unbroken))


def test_there_must_be_a_sound_state_to_resume_from(tmp_path):
    with pytest.raises(InputError, match="no run to resume"):
        Journal(tmp_path / "m.safetensors", resume=True)
    torch.save({"pickled": 1}, tmp_path / "m.resume")
    with pytest.raises(InputError, match="damaged"):
        Journal(tmp_path / "m.safetensors", resume=True)


def test_batches_that_are_not_finite_leave_no_trace():
    sometimes, always = Regression(lambda step: step % 3 == 0), Regression(lambda step: True)
    assert fit(sometimes).after > 0.9
    untouched = weights(always)
    assert fit(always).diverged
    assert torch.equal(weights(always), untouched)


def test_a_finite_loss_with_a_gradient_that_is_not_is_skipped():
    task = Regression()
    task.loss = lambda rng: (0 * task.network[0].weight).sum().sqrt()
    assert fit(task).diverged


def test_a_task_may_bring_its_own_optimiser():
    task = Regression()
    first, last = task.network[0], task.network[-1]
    groups = [{"params": first.parameters(), "lr": 0.0}, {"params": last.parameters(), "lr": 0.1}]
    task.optimiser = lambda: torch.optim.SGD(groups, momentum=0.5)
    frozen, free = first.weight.clone(), last.weight.clone()
    fit(task)
    assert torch.equal(first.weight, frozen)
    assert not torch.equal(last.weight, free)


@pytest.mark.parametrize(("slack", "kept"), [(0, 0.8), (0.03, 0.78)])
def test_later_weights_are_kept_only_within_the_slack(slack, kept):
    task, scores = Regression(), iter([0.1, 0.8, 0.78, 0.76])
    task.validate, task.slack = lambda: next(scores), slack
    assert fit(task, steps=3).after == kept


def test_slow_validation_is_done_less_often_in_a_timed_run():
    task, validations = Regression(), []
    task.validate = lambda: validations.append(time.sleep(0.1)) or 0.5
    fit(task, steps=None, minutes=0.01)
    assert len(validations) == 2


def test_two_processes_share_their_gradients_and_skip_the_same_batches(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")  # whatever the host's name resolves to
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launch, "--nproc-per-node=2", __file__, str(tmp_path)]
    subprocess.run(command, check=True, timeout=120)
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in range(2))
    assert np.array_equal(first, second)
    alone = Regression(lambda step: step == 3)
    fit(alone)
    assert not np.allclose(first, nn.utils.parameters_to_vector(alone.network.parameters()).data)
    rows = list(csv.DictReader((tmp_path / "m.metrics.csv").read_text().splitlines()))
    assert sum(int(row["skipped"]) for row in rows) == 1
    assert float(rows[-1]["score"]) > 0.9


if __name__ == "__main__":
    with distributed.joined("cpu"):
        group = weakref.ref(torch.distributed.group.WORLD)
        folder, task = (
            Path(sys.argv[1]),
            Regression(lambda step: step == 3 and distributed.rank() == 1),
        )
        fit(task, journal=Journal(folder / "m.safetensors"))
        learnt = nn.utils.parameters_to_vector(task.network.parameters())
        np.save(folder / f"{distributed.rank()}.npy", learnt.detach().numpy())
    assert group() is None, "the group's threads run on, and now and then abort the exit"
