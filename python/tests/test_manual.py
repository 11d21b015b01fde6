import re
from pathlib import Path

from test_scikit_learn_suite import DIFFERENCES

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "python.md").read_text(encoding="utf-8")


def examples_of(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples_of("python.md")), {})
    assert (tmp_path / "biplot.svg").exists()


def test_the_examples_of_dask_run():
    examples = examples_of("dask.md")
    exec("\n".join(examples), {})
    assert len(examples) == 2


def test_the_example_in_the_readme_runs():
    readme, names = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], names)
    assert names["scores"].shape == (178, 2)


def test_it_names_each_test_of_scikit_learn_that_fails():
    assert set(re.findall(r"`(test_\w+)`", MANUAL)) == set(DIFFERENCES)
