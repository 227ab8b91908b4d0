"""The placed scans of a survey, to be shown."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...data import Cloud, InputError
from ...registration.preprocess import load
from ...registration.survey import Job, Survey


def survey_in(folder: Path) -> Survey:
    if not folder.is_dir() or (survey := Job.open(folder).survey) is None:
        raise InputError(f"{folder}: is not a folder that `pointlk survey` wrote")
    return survey


def placed_scans(survey: Survey) -> tuple[dict[str, Callable[[], Cloud]], int]:
    """By name, a call that reads each placed scan; and how many more have no file to read."""
    scans: dict[str, Callable[[], Cloud]] = {
        each.name: partial(load, each.path, each.scan, each.columns)
        for each in survey.stations
        if each.pose is not None and each.readable and each.path and each.path.is_file()
    }
    return scans, len(survey.poses) - len(scans)
