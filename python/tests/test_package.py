import ast
from importlib.metadata import distribution
from pathlib import Path

import pytest

import wgpca


@pytest.mark.parametrize("name", ["LICENSE-APACHE", "LICENSE-MIT"])
def test_it_ships_the_licences_of_the_repository(name):
    """They are copies, since a package can name no file above its own folder."""
    expected = (Path(__file__).parents[2] / name).read_text(encoding="utf-8")
    assert distribution("wgpca").read_text(f"licenses/{name}") == expected


def test_it_imports_no_private_name_of_scikit_learn():
    imported = [
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for path in Path(wgpca.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    of_scikit_learn = [name for name in imported if name.startswith("sklearn")]
    assert of_scikit_learn and not [name for name in of_scikit_learn if "._" in name]
