import pytest


@pytest.fixture
def brief(monkeypatch):
    """The same steps as a real run, but few of each."""
    for name, value in {
        "field_data.ROUNDS": 2,
        "field_data.HELD_OUT_ROUNDS": 1,
        "lk_task.VALIDATION_BATCHES": 1,
        "patch_task.VALIDATION_BATCHES": 2,
        "loop.VALIDATIONS": 2,
        "journal.draw_curves": lambda *arguments: None,
    }.items():
        monkeypatch.setattr(f"pointlk.tools.training.{name}", value)
