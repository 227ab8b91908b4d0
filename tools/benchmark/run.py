"""Which features are timed, and on which sizes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ...data import InputError
from ...data.simulation import check_choice
from . import aligning, comparing, files, surveying, workflows
from .bench import Bench, Row
from .scans import SIZES, Scans

SMALL, USUAL, ALL = ("small",), ("small", "large"), tuple(SIZES)
FEATURES: dict[str, tuple[Callable[[Bench], Iterator[Row]], tuple[str, ...]]] = {
    "start": (workflows.starting, SMALL),
    "first-run": (aligning.first_run, SMALL),
    "align": (aligning.two_scans, ALL),
    "peers": (aligning.other_tools, ALL),
    "intensity": (aligning.by_intensity, USUAL),
    "refusal": (aligning.refusals, USUAL),
    "lk": (aligning.shapes, SMALL),
    "read": (files.reading, ALL),
    "write": (files.writing, ALL),
    "apply": (files.applying, ALL),
    "view": (workflows.viewing, ALL),
    "report": (workflows.reporting, ALL),
    "compare": (comparing.comparing, ALL),
    "m3c2": (comparing.beside_py4dgeo, USUAL),
    "train": (workflows.training, SMALL),
    "finetune": (workflows.finetuning, SMALL),
    "evaluate": (workflows.evaluating, USUAL),
    "survey": (surveying.without_control, USUAL),
    "control": (surveying.with_control, USUAL),
}


def plan(features: Sequence[str], sizes: Sequence[str], kind: str) -> dict[str, list[str]]:
    """The features to time on each size; with none named, all of them."""
    _require_known("feature", features, FEATURES)
    _require_known("size", sizes, SIZES)
    check_choice(kind, "tripod")
    chosen = [name for name in FEATURES if name in features or not features]
    planned = {size: [name for name in chosen if size in FEATURES[name][1]] for size in sizes}
    if not any(planned.values()):
        raise InputError("none of these features is timed on these sizes; add --sizes small")
    return planned


def benchmark(
    planned: dict[str, list[str]], kind: str, seed: int, device: str, repeats: int
) -> Iterator[tuple[str, str, Row]]:
    """Each row as it is measured, after its size and its feature."""
    for size, features in planned.items():
        with TemporaryDirectory(prefix="pointlk-benchmark-") as folder:
            scans = Scans(Path(folder), kind, size, seed)
            bench = Bench(scans, Path(folder, "out"), device, repeats)
            for feature in features:
                for row in FEATURES[feature][0](bench):
                    yield size, feature, row


def _require_known(what: str, names: Sequence[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no {what} {unknown[0]!r}; there are: {', '.join(known)}")
