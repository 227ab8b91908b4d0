"""What is made of a survey's result: files, a merged cloud, a report and a summary."""

from .merge import write_merged
from .outputs import SurveyFolder
from .report import write_survey_report

__all__ = ["SurveyFolder", "write_merged", "write_survey_report"]
