from pointlk.tools.terminal.columns import in_columns


def test_labels_go_left_and_figures_right_by_their_width_on_screen():
    rows = [["scene", "mm", "note"], ["隧道", "1234.5", ""], ["a", "-", "x"]]
    assert in_columns(rows, labels=1) == [
        "scene      mm  note",
        "隧道   1234.5",
        "a           -     x",
    ]


def test_names_stay_text():
    name = "[red]:smile:[/] \\[a]"
    assert in_columns([[name + "\x1b[2J\n\t", "1"]], labels=1) == [name + "?[2J??  1"]


def test_a_narrow_terminal_cuts_and_wraps_nothing(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("FORCE_COLOR", "1")
    row = ["a long name " * 30 + "ends", "1234567.891"]
    assert in_columns([row], labels=1) == ["  ".join(row)]
