"""The scans of a survey's folder, to be shown."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ...data import Cloud, InputError
from ...registration.preprocess import load


def placed_scans(
    folder: Path,
) -> tuple[dict[str, Callable[[], Cloud]], dict[str, np.ndarray], float]:
    """By name, a call that reads each placed scan and its (4, 4) pose; and metres per length."""
    try:
        survey = json.loads((folder / "survey.json").read_bytes())
        placed = [each for each in survey["stations"] if each["pose"] and each["path"]]
        scans = {each["name"]: partial(load, each["path"], each["scan"]) for each in placed}
        poses = {each["name"]: np.array(each["pose"]) for each in placed}
        return dict(scans), poses, survey["settings"]["metres_per_unit"]
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"{folder}: is not a folder that `pointlk survey` wrote") from None
