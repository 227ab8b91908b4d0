"""`pointlk evaluate`: recall, errors and time on scans whose true poses are known."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...data import InputError, check_outputs
from ...data.layouts import read_sites
from .options import AsJson, Device, Levelled, Protocol, Scenes, Units, Up, parse_stages

PICTURES = ".png", ".svg", ".pdf"


def evaluate(
    folder: Annotated[
        Path,
        Argument(metavar="FOLDER", help="Sites, a pair list, ModelNet or ShapeNetPart."),
    ],
    scene: Scenes = None,
    model: Annotated[
        list[str] | None, Option(help="A shipped model's name, or a checkpoint. Repeat to compare.")
    ] = None,
    stages: Annotated[
        list[str] | None, Option(help="Any of search,lk,refine (default: all). Repeat to compare.")
    ] = None,
    max_degrees: Annotated[
        float | None, Option(help="The most that is right. Default: site.json's, or 0.5.")
    ] = None,
    max_metres: Annotated[
        float | None, Option(help="The same, at the source's centroid: site.json's, or 0.1.")
    ] = None,
    check_only: Annotated[
        bool, Option("--check-only", help="Only check the given poses against the scans.")
    ] = False,
    protocol: Protocol = "overlap",
    matches: Annotated[
        bool, Option("--matches", help="Also measure each model's share of right patch matches.")
    ] = False,
    ablation: Annotated[
        bool, Option("--ablation", help="One table: each model, with and without LK and intensity.")
    ] = False,
    no_intensity: Annotated[bool, Option("--no-intensity", help="Align by shape alone.")] = False,
    start_metres: Annotated[
        float | None, Option(help="Do not search: start this far from each true pose.")
    ] = None,
    start_degrees: Annotated[
        float | None, Option(help="The same, for the start's rotation.")
    ] = None,
    coloured_icp: Annotated[
        bool, Option("--coloured-icp", help="Also run Open3D's, from the same starts.")
    ] = False,
    csv: Annotated[Path | None, Option(help="Save a row for each pair and method.")] = None,
    plot: Annotated[Path | None, Option(help="Save recall against limits and overlap.")] = None,
    sheet: Annotated[Path | None, Option(help="Save a picture of all the pairs.")] = None,
    colour_blind: Annotated[
        bool, Option("--colour-blind", help="Draw the sheet without red and green.")
    ] = False,
    levelled: Levelled = False,
    units: Units = None,
    cells: Annotated[
        int | None, Option(min=1, help="How many LK compares; 1 is the whole cloud.")
    ] = None,
    pairs: Annotated[int, Option(min=1, help="Of ModelNet's shapes, for each protocol.")] = 100,
    up: Up = "auto",
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Align pairs whose true poses are known, and measure recall, errors and time.

    \b
    Examples:
      pointlk evaluate WHU-TLS --scene Tunnel --scene UndergroundExcavation --sheet pairs.png
      pointlk evaluate site --model pointnet-tunnel --model site.safetensors --plot recall.png
      pointlk evaluate site --stages search,refine --stages search,lk,refine --csv pairs.csv
      pointlk evaluate sites --ablation
      pointlk evaluate sites --ablation --start-metres 0.3 --start-degrees 2 --coloured-icp
      pointlk evaluate ModelNet40 --model igcn-classifier --model igcn-modelnet
    """
    from ...data.datasets.shapenet_part import is_shapenet_part
    from ...data.modelnet import is_modelnet
    from ..terminal.columns import printable
    from ..terminal.progress import progress_display

    if check_only and (csv or plot or sheet):
        raise InputError("--check-only aligns nothing, so there is no --csv, --plot or --sheet")
    if ablation and (check_only or stages or protocol != "overlap"):
        raise InputError("--ablation sets the stages itself: no --stages, --protocol, --check-only")
    if coloured_icp and (no_intensity or check_only):
        raise InputError("--coloured-icp aligns by intensity: no --no-intensity or --check-only")
    started = start_metres is not None or start_degrees is not None
    for picture in plot, sheet:
        if picture and picture.suffix.lower() not in PICTURES:
            raise InputError(f"{picture}: pictures are written as {' '.join(PICTURES)}")
    given = {"max_degrees": max_degrees, "max_metres": max_metres}
    limits = {name: value for name, value in given.items() if value is not None}
    if is_modelnet(folder) or is_shapenet_part(folder):
        for_scans = scene, check_only, matches, ablation, csv, plot, sheet, levelled, units, cells
        if any(for_scans) or no_intensity or started or coloured_icp or protocol != "overlap":
            raise InputError("shapes take only --model, --stages, --pairs, --up and the limits")
        from ..evaluation import shape_pairs, shapes

        stage_lists = [parse_stages(each) for each in stages or []]
        test = shape_pairs.PairTest(pairs, replace(shape_pairs.LIMITS, **limits))
        with progress_display() as report:
            request = shapes.Request(model or [], stage_lists, test, up, device)
            scores = shapes.evaluate_shapes(folder, request, report)
        print(json.dumps(scores) if as_json else "\n".join(shapes.table(scores["results"])))
        return
    with progress_display() as report:
        report("reading the poses")
        sites = [
            replace(site, limits=replace(site.limits, **limits))
            for site in read_sites(folder, scene or (), unposed=protocol == "copy")
        ]
        inputs = [path for site in sites for path in site.files]
        check_outputs([csv, plot, sheet], [*inputs, *map(Path, model or [])])
        report("loading the model")
        from ...registration import STAGES, as_stages
        from ..evaluation import ablations, copies, records, run, tables
        from ..evaluation.sheet import Sheet
        from ..evaluation.starts import StartError

        start = StartError(start_metres or 0.0, start_degrees or 0.0) if started else None
        usual = tuple(stage for stage in STAGES if not (started and stage == "search"))
        intensities = [not no_intensity]
        chains = [as_stages(parse_stages(each)) for each in stages or []]
        if on_copies := copies.is_copy(protocol):
            sites = [copies.with_copies(site) for site in sites]
            chains, cells = chains or [copies.STAGES], cells or 1
        if ablation:
            model, chains = model or ablations.models(), ablations.chains(usual)
            intensities, matches = [False, *intensities], matches or not started
        choices = product(model or [run.Method.model], intensities, chains or [usual])
        own = dict.fromkeys(run.Method(name, chain, seen) for name, seen, chain in choices)
        methods = [] if check_only else [*own, *[run.COLOURED_ICP] * coloured_icp]
        panels = Sheet()
        options = {"levelled": levelled, "units": units, "cells": cells, "device": device}
        on_pair = panels.add if sheet else None
        scored = run.evaluate(sites, methods, report, on_pair, on_copies, matches, start, **options)
    as_text = ablations.table if ablation else tables.report_lines
    lines = [json.dumps(records.to_dict(scored, start))] if as_json else as_text(scored)
    print("\n".join(lines), flush=True)
    if csv:
        records.write_csv(csv, scored)
    if plot or sheet:
        from ..evaluation.curves import recall_figure
        from ..viewing.plots import choose_palette, write_figure

        if plot:
            write_figure(recall_figure(scored), plot)
        if sheet:
            write_figure(panels.figure(choose_palette(colour_blind)), sheet)
    if refused := [each.check.reason for each in scored if each.check.verdict == "unchecked"]:
        count = f"{len(refused)} of {len(scored)} pairs could not be run, and count as misses"
        raise InputError(printable(f"{count}: {refused[0]}"))
