"""The benchmark and the validation need peers that the tests do not install, so their own imports are checked here."""

import ast
import importlib
from pathlib import Path

import pytest

TESTING = Path(__file__).parents[1]
SCRIPTS = sorted(path for folder in ("benchmarks", "validation") for path in (TESTING / folder).glob("*.py"))


def defined_in(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return assigned | imported | {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_script_imports_only_names_that_exist(script):
    for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))):
        root = node.module.split(".")[0] if isinstance(node, ast.ImportFrom) else None
        names = {alias.name for alias in node.names} if root else set()
        if root == "segment_comparison" and ".mrml" not in node.module:
            module = importlib.import_module(node.module)
            assert all(hasattr(module, name) for name in names), node.module
        elif root in ("benchmarks", "validation", "support"):
            place = TESTING.joinpath(*node.module.split("."))
            known = (
                {each.stem for each in place.glob("*.py")} if place.is_dir() else defined_in(place.with_suffix(".py"))
            )
            assert names <= known, node.module
