"""Runs the PCA tests that ship in scikit-learn, with our class in place of its own."""

import re
import subprocess
import sys
import xml.etree.ElementTree as xml

PLUGIN = """
import sklearn.decomposition, wgpca
sklearn.decomposition.PCA = wgpca.PCA
"""

# The tests that fail, each with what its error says. docs/python.md gives the reasons.
DIFFERENCES = {
    # Private internals.
    "test_pca_svd_solver_auto": "_fit_svd_solver",
    # No solver limits what can be asked.
    "test_sparse_pca_solver_error": "DID NOT RAISE",
    "test_n_components_mle_error": "DID NOT RAISE",
    "test_n_components_none": "assert 4 == 3",
    # The same exception, in other words.
    "test_pca_validation": "DID NOT RAISE|Regex pattern did not match",
    "test_fit_mle_too_few_samples": "Regex pattern did not match",
    # Whitening does not change the likelihood.
    "test_pca_score": r"assert (\S+) > \1$",
    # At least one component is kept.
    "test_pca_score3": "Got 0 instead",
    # A singular model has no likelihood.
    "test_pca_zero_noise_variance_edge_cases": "LinAlgError",
}


def test_only_the_documented_differences_fail(tmp_path, monkeypatch):
    monkeypatch.delenv("SCIPY_ARRAY_API", raising=False)
    (tmp_path / "swap.py").write_text(PLUGIN)
    command = "-m pytest -p swap --tb=line --junitxml=report.xml"
    suite = ["--pyargs", "sklearn.decomposition.tests.test_pca"]
    subprocess.run([sys.executable, *command.split(), *suite], cwd=tmp_path, check=False)
    failed = set()
    for case in xml.parse(tmp_path / "report.xml").iter("testcase"):
        for problem in [*case.iter("failure"), *case.iter("error")]:
            name, message = case.get("name").partition("[")[0], problem.get("message")
            assert name in DIFFERENCES and re.search(DIFFERENCES[name], message), (name, message)
            failed.add(name)
    assert failed == set(DIFFERENCES)
