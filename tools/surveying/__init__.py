"""What is made of a survey's result: moved clouds, a merged one, a report and a summary."""

from .merge import write_merged
from .outputs import SurveyClouds, own_clouds
from .report import write_survey_report

__all__ = ["SurveyClouds", "own_clouds", "write_merged", "write_survey_report"]
