from importlib.metadata import distribution
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["LICENSE-APACHE", "LICENSE-MIT"])
def test_it_ships_the_licences_of_the_repository(name):
    """They are copies, since a package can name no file above its own folder."""
    expected = (Path(__file__).parents[2] / name).read_text(encoding="utf-8")
    assert distribution("wgpca").read_text(f"licenses/{name}") == expected
