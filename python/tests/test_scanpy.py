"""`wgpca.scanpy.pca`, beside scanpy's own."""

import subprocess
import sys

import anndata
import dask.array
import numpy as np
import pytest
import scanpy
import scipy.sparse
from numpy.testing import assert_allclose
from test_manual import examples_of

import wgpca

FORMS = {"dense": np.asarray, "csr": scipy.sparse.csr_matrix, "csc": scipy.sparse.csc_matrix}
EVERY_OTHER = np.arange(80) % 2 == 0


def cells(form="csr"):
    """Five types of 80 genes, of which the first 60 are highly variable."""
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(-1, np.linspace(0.6, 1.4, 5)[:, None], (5, 80)))
    types = np.arange(400) % 5
    counts = rng.poisson(rates[types]).astype("f4")
    adata = anndata.AnnData(FORMS[form](np.log1p(counts)), layers={"counts": FORMS[form](counts)})
    adata.var["highly_variable"], adata.var["even"] = np.arange(80) < 60, EVERY_OTHER
    adata.obs["type"] = types
    return adata


def assert_same_fields(ours, theirs, key=None):
    for field, name in [("obsm", key or "X_pca"), ("varm", key or "PCs")]:
        found, expected = getattr(ours, field), getattr(theirs, field)
        assert list(found) == list(expected)
        assert found[name].dtype == expected[name].dtype
        assert_allclose(found[name], expected[name], atol=1e-3 * np.abs(expected[name]).max())
    found, expected = ours.uns[key or "pca"], theirs.uns[key or "pca"]
    assert found.keys() == expected.keys()
    # Releases of scanpy differ in which further parameters they note.
    for name in {"zero_center", "mask_var", "layer"}:
        np.testing.assert_equal(found["params"].get(name), expected["params"].get(name))
    for name in ("variance", "variance_ratio"):
        assert_allclose(found[name], expected[name], 1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"mask_var": None},
        {"mask_var": "even", "layer": "counts"},
        {"key_added": "mine", "dtype": "float64"},
        {"zero_center": False, "svd_solver": "arpack"},
    ],
    ids=str,
)
def test_it_sets_what_scanpy_sets(form, arguments, backend):
    ours, theirs = cells(form), cells(form)
    assert wgpca.scanpy.pca(ours, 4, **arguments, backend=backend) is None
    scanpy.pp.pca(theirs, 4, **arguments)
    assert_same_fields(ours, theirs, arguments.get("key_added"))


def test_neighbours_follow_and_the_result_can_be_written(tmp_path):
    adata = cells()
    wgpca.scanpy.pca(adata)
    assert adata.obsm["X_pca"].shape == (400, 50)
    scanpy.pp.neighbors(adata, n_pcs=4, method="gauss")
    cell, neighbour = adata.obsp["distances"].nonzero()
    types = adata.obs["type"].to_numpy()
    assert np.mean(types[cell] == types[neighbour]) > 0.9
    adata.write_h5ad(tmp_path / "cells.h5ad")
    assert_same_fields(anndata.read_h5ad(tmp_path / "cells.h5ad"), adata)


def test_a_copy_a_mask_and_a_bare_matrix():
    adata, named = cells(), cells()
    changed = wgpca.scanpy.pca(adata, mask_var=EVERY_OTHER, copy=True)
    assert not adata.obsm and not adata.uns
    wgpca.scanpy.pca(named, mask_var="even")
    assert changed.obsm["X_pca"].shape == (400, 39)
    assert_allclose(changed.varm["PCs"], named.varm["PCs"])
    assert_allclose(wgpca.scanpy.pca(adata.X, mask_var=EVERY_OTHER), named.obsm["X_pca"])


def test_what_else_scanpy_takes():
    adata, theirs = cells(), cells()
    wgpca.scanpy.pca(adata, 3, use_highly_variable=False)
    scanpy.pp.pca(theirs, 3, mask_var=None)
    assert_same_fields(adata, theirs)
    lazy = dask.array.from_array(adata.X.toarray(), (150, 80)).map_blocks(scipy.sparse.csr_matrix)
    for zero_center in (True, False):
        arguments = {"zero_center": zero_center, "return_info": True, "svd_solver": "arpack"}
        expected = scanpy.pp.pca(adata.X[:, EVERY_OTHER], 3, **arguments)
        for x in (adata.to_df(), adata.X.tocoo(), lazy):
            found = wgpca.scanpy.pca(x, 3, mask_var=EVERY_OTHER, **arguments)
            for ours, their in zip(found, expected, strict=True):
                assert_allclose(np.asarray(ours), their, atol=1e-3 * np.abs(their).max())


def test_a_backed_file_that_cannot_be_taken(tmp_path):
    anndata.AnnData(scipy.sparse.eye(17_000, format="csr")).write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    for data, advice in [(backed, "mask_var"), (backed[::2], "copy=True")]:
        with pytest.raises(ValueError, match=advice):
            wgpca.scanpy.pca(data)


def test_a_view_leaves_its_parent_alone():
    adata = cells()
    view = adata[:100]
    with pytest.warns(anndata.ImplicitModificationWarning):
        wgpca.scanpy.pca(view, 3)
    assert view.obsm["X_pca"].shape == (100, 3) and not adata.obsm


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("zero_center", [True, False])
def test_a_backed_file_is_read_in_blocks(form, zero_center, tmp_path, monkeypatch):
    monkeypatch.setattr(wgpca.scanpy, "VALUES_A_BLOCK", 1_500)
    in_memory = cells(form)
    in_memory.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    assert len(list(wgpca.scanpy._blocks(backed.X, None))) > 2
    for adata in (in_memory, backed):
        wgpca.scanpy.pca(adata, 4, zero_center=zero_center)
    assert backed.isbacked
    assert_same_fields(backed, in_memory)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"mask_var": "absent"}, "no column"),
        ({"mask_var": np.arange(80)}, "boolean"),
        ({"mask_var": EVERY_OTHER[1:]}, "80 genes"),
        ({"mask_var": np.zeros(80, bool)}, "no gene"),
        ({"n_comps": 61}, "1 to 60"),
    ],
)
def test_bad_arguments_change_nothing(arguments, cause):
    adata = cells()
    with pytest.raises(ValueError, match=cause):
        wgpca.scanpy.pca(adata, **arguments)
    assert not adata.obsm and not adata.varm and not adata.uns


def test_it_imports_neither_scanpy_nor_anndata():
    code = "import sys, wgpca.scanpy; sys.exit('scanpy' in sys.modules or 'anndata' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_runs(tmp_path, monkeypatch):
    """But for scanpy's UMAP, which takes minutes to compile."""
    monkeypatch.chdir(tmp_path)
    cells().write_h5ad("cells.h5ad")
    names = {}
    exec("".join(code for code in examples_of("cells.md") if "umap" not in code), names)
    assert names["adata"].isbacked and "X_pca" in names["adata"].obsm
