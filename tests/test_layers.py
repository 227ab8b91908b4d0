"""Imports run one way: tools, registration, backbones, data."""

import ast
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ABOVE = {
    "data": ["backbones", "registration", "tools"],
    "backbones": ["registration", "tools"],
    "registration": ["tools"],
    "tools/evaluation": ["tools.training", "tools.commands"],
    "tools/training": ["tools.commands"],
}


def imported_by(path):
    """Full names, also of what is imported inside functions."""
    package = ".".join(["pointlk", *path.parent.relative_to(ROOT).parts])
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{each.name}" for each in node.names)


@pytest.mark.parametrize("folder", ABOVE)
def test_nothing_imports_from_above(folder):
    above = tuple(f"pointlk.{name}." for name in ABOVE[folder])
    imports = [(path, name) for path in (ROOT / folder).rglob("*.py") for name in imported_by(path)]
    assert any(name.startswith("pointlk.") for _, name in imports)
    assert [(path, name) for path, name in imports if f"{name}.".startswith(above)] == []


def test_tools_uses_only_what_the_packages_of_registration_export():
    faces = ["", ".change", ".geometry", ".icp", ".lk", ".preprocess", ".search", ".survey"]
    public = {f"pointlk.registration{each}" for each in ("", ".change", ".lk", ".survey")}
    for face in (f"pointlk.registration{each}" for each in faces):
        public |= {f"{face}.{name}" for name in import_module(face).__all__}
    used = {name for path in (ROOT / "tools").rglob("*.py") for name in imported_by(path)}
    assert {name for name in used if name.startswith("pointlk.registration")} - public == set()
