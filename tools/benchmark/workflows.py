"""Rows for start-up, and for the commands that are built on aligning."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...backbones import load_model
from ...data.layouts import read_sites
from ...registration import align
from ..evaluation import records, run
from ..training.budget import Budget
from ..training.data.field_data import Reading, gather
from ..training.finetune import finetune
from ..training.loop import stepping
from ..training.parts import scan_tasks
from ..viewing import view, write_report
from .aligning import BACKBONES
from .bench import Bench, Row

# Whole runs train the descriptor alone: validating LK even once takes a minute on a CPU.
STEPS = 2


def starting(bench: Bench) -> Iterator[Row]:
    yield bench.time("--help", command=["--help"])


def viewing(bench: Bench) -> Iterator[Row]:
    scans, png = bench.scans, bench.out / "view.png"
    command = ["view", *scans.pair, "--matrix", scans.matrix, "--png", png]
    source, target = scans.points
    yield bench.time("--png", partial(view, source, target, scans.matrix, png=png), command)


def reporting(bench: Bench) -> Iterator[Row]:
    (source, target), page = bench.scans.points, bench.out / "report.html"
    call = partial(write_report, source, target, align(source, target, device=bench.device), page)
    command = ["align", *bench.scans.pair, "--report", page, "--device", bench.device]
    yield bench.time("align --report", call, command)


def training(bench: Bench) -> Iterator[Row]:
    scans, reading, rng = bench.scans, Reading(), np.random.default_rng(bench.scans.seed)
    sites, output = reading.sites([scans.site]), scans.folder / "model.safetensors"
    pairs = gather(sites, reading, output, None, Budget(), rng, lambda status, done: None)
    for backbone in BACKBONES:
        model = load_model(f"{backbone}-tunnel").to(bench.device)
        for part, make in scan_tasks(model, pairs.training, pairs.validation).items():
            task = make()
            yield bench.time(f"{backbone}, one {part} step", stepping(task))
    command = ["train", scans.site, "-o", bench.out / output.name, "--steps", STEPS]
    options = ["--parts", "patches", "--device", bench.device]
    yield bench.time(f"{STEPS} patches steps", command=[*command, *options])


def finetuning(bench: Bench) -> Iterator[Row]:
    pair, output = bench.scans.pair, bench.out / "model.safetensors"
    call = partial(finetune, pair, output, steps=STEPS, lk_share=0, device=bench.device)
    options = ["--steps", STEPS, "--lk-share", 0, "--device", bench.device]
    once = replace(bench, repeats=0)  # so long that warming up would change little
    yield once.time(f"{STEPS} patches steps", call, ["finetune", *pair, "-o", output, *options])


def evaluating(bench: Bench) -> Iterator[Row]:
    site = bench.scans.site
    yield bench.time(
        "one site",
        lambda: run.evaluate(read_sites(site), device=bench.device),
        ["evaluate", site, "--device", bench.device],
        lambda scored: f"recall {records.to_dict(scored)['recall']:.0%} of {len(scored)} pairs",
    )
