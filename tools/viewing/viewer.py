"""Scans in an Open3D window, or in a PNG of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data import Cloud, InputError, as_rigid, atomic_output, common_unit
from ...data.change_cloud import CHANGE, LOD, SEEN, read_change_cloud
from ...data.rigid import move_points
from ...registration import Result, as_cloud, as_picks, fit_picks
from ...registration.change import Change
from ...registration.geometry import (
    build_grid,
    choose_voxel,
    fit_planes,
    in_parallel,
    middle,
    sample,
)
from ..commands.drawing_options import check_png, check_scale
from ..window.launch import ViewerError, launch
from ..window.scene import Arrangement, Layer, Measured, PointPairs, Scene
from .plots import Palette, choose_palette, station_colours
from .route import Route
from .subject import Subject, file_name
from .thinning import PLOTTED, pose_before, thin, thinned

if TYPE_CHECKING:
    from ...registration.survey import Survey

SHOWN = 800_000  # points in all
SMALLEST_BALL, LARGEST_BALL = 0.5, 2.5  # voxels, in which a plane is fitted around each point
STAGE_NAMES = {"lk": "LK iteration", "refine": "refinement", "slide": "slide along the weak axis"}


def view(
    source: Any,
    target: Any,
    alignment: Any = None,
    *,
    png: str | Path | None = None,
    colour_blind: bool = False,
    show_intensity: bool = False,
    units: str | None = None,
) -> PointPairs | None:
    """Show two scans in a window until it is closed, or save a picture of them as `png`.

    Args:
        source, target: as for `align`: (N, 3) arrays or tensors, clouds, or paths.
        alignment: a `Result`, whose steps and rivals can then be seen too, a 4x4 or its file.
        png: needs no display.
        show_intensity: start with the scans in the greys of their intensity, as the key I does.
        units: as for `align`. A `Result` knows its own.

    Returns:
        The points that were picked in the window, if any, for `align(point_pairs=...)`.

    Raises:
        InputError: for bad input, and its subclass `ViewerError` where Open3D cannot draw.
    """
    subject = Subject.of(source, target, alignment, units)
    if png:
        check_png(png, subject.paths)
    if show_intensity and subject.source.intensity is None and subject.target.intensity is None:
        raise ViewerError("neither scan has intensity or colour to show")
    scene = replace(_pair_scene(subject, choose_palette(colour_blind)), by_intensity=show_intensity)
    while picked := _show(scene, png):
        try:
            fit_picks(as_picks(picked), unit=subject.unit)
        except InputError as error:  # back to the window, with the marks still there
            scene = replace(scene, picked=picked, complaint=str(error))
        else:
            return picked
    return None


def view_clouds(
    clouds: Mapping[str, Any],
    poses: Mapping[str, np.ndarray] | None = None,
    *,
    png: str | Path | None = None,
    colour_blind: bool = False,
    unit: float = 1.0,
    show_intensity: bool = False,
    pick: Sequence[str] | None = None,
    caption: str | None = None,
) -> list[tuple[str, str, np.ndarray]]:
    """Show any number of named scans, each in its own colour, or save that as `png`.

    `clouds` are arrays, clouds, or paths or calls, which are read and thinned one at a time.
    `poses` has a 4x4 into the common frame for each name that must move. `unit` is metres per
    length. With `pick`, the names of points in order, those can be picked; any more get numbers.

    Gives each picked point's scan, its name and its (3,) place in that scan's own coordinates.
    """
    if not clouds:
        raise InputError("there are no scans to show")
    if png:
        check_png(png, [each for each in clouds.values() if isinstance(each, str | Path)])
    count = SHOWN // len(clouds)
    layers = [
        _layer(name, as_cloud(cloud() if callable(cloud) else cloud, name), count)
        for name, cloud in clouds.items()
    ]
    placed = [as_rigid((poses or {}).get(each.name, np.eye(4)), each.points[0]) for each in layers]
    everything = np.vstack(list(map(move_points, placed, (layer.points for layer in layers))))
    if show_intensity and all(layer.intensity is None for layer in layers):
        raise ViewerError("there is no intensity or colour to show")
    caption = caption or f"{len(layers)} scan{'s' * (len(layers) > 1)}"
    shown = Arrangement(caption, placed, station_colours(len(layers), colour_blind))
    scene = Scene(layers, Route.of(sample(everything)), unit, shown, by_intensity=show_intensity)
    scene = replace(scene, markable=pick is not None, mark_names=tuple(pick or ()))
    marks = enumerate(_show(scene, png) or ())
    return [(scan, scene.mark_name(number), point) for number, (scan, point) in marks]


def view_survey(survey: "Survey | str | Path", **options: Any) -> list[tuple[str, str, np.ndarray]]:
    """`view_clouds`, with its options, for the placed scans of a `Survey` or of a job's folder."""
    from ...registration.survey import Survey  # with it PyTorch, which no other view needs
    from .job import placed_scans, survey_in

    survey = survey if isinstance(survey, Survey) else survey_in(Path(survey))
    scans, missing = placed_scans(survey)
    if not scans:
        raise ViewerError("none of the survey's placed scans is where the job has its file")
    caption = f"{len(scans)} scans, and {missing} whose files are missing" if missing else None
    unit = survey.settings["metres_per_unit"]
    return view_clouds(scans, survey.poses, unit=unit, caption=caption, **options)


def view_change(
    change: Change | str | Path,
    *,
    png: str | Path | None = None,
    scale_mm: float | None = None,
    units: str | None = None,
) -> None:
    """Show what `compare` gave, or the cloud that it was saved as, or save that as `png`."""
    check_scale(scale_mm)
    if png:
        check_png(png, change.paths if isinstance(change, Change) else [change])
    if isinstance(change, Change):
        name, points, unit = "Change", change.points, change.unit
        fields = Measured(change.change_mm, change.lod_mm, change.seen)
    else:
        cloud, read = read_change_cloud(Path(change))
        name, points, unit = file_name(cloud), cloud.points, common_unit(cloud, cloud, units)
        fields = Measured(read[CHANGE], read[LOD], read.get(SEEN, np.isnan(read[CHANGE])))
    rows = sample(np.arange(len(points)), SHOWN)
    layer, order = _with_planes(name, Cloud(points[rows]), choose_voxel([points]))
    layer = replace(layer, change=Measured(*(field[rows[order]] for field in fields)))
    shown = Arrangement(name, [np.eye(4)], station_colours(1))
    _show(Scene([layer], Route.of(sample(points)), unit, shown, scale_mm=scale_mm), png)


def _show(scene: Scene, png: str | Path | None) -> Any:
    if not png:
        return launch(scene)
    with atomic_output(png) as temporary:
        return launch(replace(scene, png=temporary))


def _layer(name: str, cloud: Cloud, count: int) -> Layer:
    return _with_planes(name, thinned(cloud, count), choose_voxel([cloud.points]))[0]


def _with_planes(name: str, shown: Cloud, voxel: float) -> tuple[Layer, np.ndarray]:
    """A layer of all those points, and the (N,) order in which it holds them."""
    points, origin = shown.points, middle(shown.points)
    grid, order = build_grid(points - origin, SMALLEST_BALL * voxel)
    planes = fit_planes(grid, grid.points, SMALLEST_BALL * voxel, LARGEST_BALL * voxel)
    heights = np.vecdot(grid.points - planes.centroids, planes.normals)
    intensity = None if shown.intensity is None else shown.intensity[order]
    normals = planes.normals.astype(np.float32)
    return Layer(name, points[order], normals, heights, voxel, intensity), order


def _pair_scene(subject: Subject, palette: Palette) -> Scene:
    def arranged(caption: str, pose: np.ndarray, colour: str = palette.aligned) -> Arrangement:
        return Arrangement(caption, [np.eye(4), pose], [palette.target, colour])

    def as_layer(role: str) -> Layer:
        cloud = getattr(subject, role)
        return _layer(f"{role}: {file_name(cloud)}" if cloud.path else role, cloud, SHOWN // 2)

    layers, result = in_parallel(as_layer, ("target", "source")), subject.result
    target, source = (layer.points for layer in layers)
    pose, caption = pose_before(source, target)
    before = arranged(caption, pose, palette.source)
    after = None if subject.transform is None else arranged(subject.caption, subject.transform)
    scene = Scene(layers, Route.of(thin(Cloud(target), PLOTTED)), subject.unit, after, before)
    if result is None:
        return scene
    steps = zip(_step_captions(result), result.steps, strict=True)
    rivals = (
        arranged(
            f"Rival {number} of {len(result.rivals)}: {rival.metres_apart:.2f} m and "
            f"{rival.degrees_apart:.1f} degrees away",
            rival.transform,
        )
        for number, rival in enumerate(result.rivals, 1)
    )
    return replace(
        scene,
        steps=tuple(arranged(caption, step.transform) for caption, step in steps),
        rivals=tuple(rivals),
    )


def _step_captions(result: Result) -> Iterator[str]:
    for stage, run in groupby(enumerate(result.steps, 1), lambda each: each[1].stage):
        numbers = [number for number, _ in run]
        for turn, number in enumerate(numbers, 1):
            name = STAGE_NAMES.get(stage, stage) + (f" {turn}" if len(numbers) > 1 else "")
            yield f"Step {number} of {len(result.steps)}: {name}"
