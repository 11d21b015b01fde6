"""PLINK file sets, as plink2 writes them and beside what it makes of them."""

import os
import pickle
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_manual import examples_of

import wgpca

PEOPLE, VARIANTS, POPULATIONS = 150, 3_000, 4


def plink2(folder, arguments):
    subprocess.run(["plink2", *arguments.split()], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has `cohort.vcf`, with a last tenth on X, and the file set that plink2 makes of it."""
    if shutil.which("plink2") is None:
        required = os.environ.get("WGPCA_REQUIRE_PLINK") == "1"
        (pytest.fail if required else pytest.skip)("plink2 is not installed")
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("cohort")
    drift = rng.normal(0, [0.06, 0.08, 0.1, 0.12], (VARIANTS, POPULATIONS))
    frequencies = (rng.uniform(0.1, 0.9, (VARIANTS, 1)) + drift).clip(0, 1)
    calls = rng.binomial(2, frequencies[:, np.arange(PEOPLE) % POPULATIONS])
    calls[:5], calls[rng.random(calls.shape) < 0.02] = 0, 3
    people = "\t".join(f"p{person}" for person in range(PEOPLE))
    lines = [
        "##fileformat=VCFv4.2",
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{people}",
    ]
    for at, row in enumerate(np.array(["0/0", "0/1", "1/1", "./."])[calls]):
        chromosome = "X" if at >= 0.9 * VARIANTS else 1 + at // 1_500
        lines.append(f"{chromosome}\t{at + 1}\trs{at}\tG\tA\t.\t.\t.\tGT\t" + "\t".join(row))
    (folder / "cohort.vcf").write_text("\n".join(lines) + "\n")
    sexes = "".join(f"p{person}\t2\n" for person in range(PEOPLE))
    (folder / "sexes.txt").write_text("#IID\tSEX\n" + sexes)
    plink2(folder, "--vcf cohort.vcf --update-sex sexes.txt --max-alleles 2 --make-bed --out cohort")
    return folder


def test_it_agrees_with_plink2(folder, backend):
    plink2(folder, "--bfile cohort --pca 3 meanimpute --out pca")
    vectors = np.loadtxt(folder / "pca.eigenvec", usecols=[-3, -2, -1])
    pca = wgpca.PCA(3, backend=backend)
    scores = pca.fit_transform(folder / "cohort.bed")
    for ours, theirs in zip(scores.T, vectors.T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.99999
    # These are the factors that the manual gives.
    n, d = PEOPLE, pca.n_features_in_
    assert d == 0.9 * VARIANTS
    assert_allclose(pca.explained_variance_ * (n - 1) / d, np.loadtxt(folder / "pca.eigenval"), 2e-5)
    assert_allclose(np.abs(scores / pca.singular_values_), np.abs(vectors), atol=2e-5)


def test_chromosomes_are_one_cohort(folder):
    for chromosome in (1, 2):
        plink2(folder, f"--bfile cohort --chr {chromosome} --make-bed --out chr{chromosome}")
    cohort = wgpca.Cohort([folder / "chr1.bed", str(folder / "chr2.bed")])
    cohort = pickle.loads(pickle.dumps(cohort))
    assert (cohort.ids[:2], cohort.families[0]) == (["p0", "p1"], "0")
    pca, whole = wgpca.PCA(3).fit(cohort), wgpca.PCA(3).fit(folder / "cohort.bed")
    assert list(pca.feature_names_in_[:2]) == ["rs0", "rs1"]
    assert_allclose(pca.components_, whole.components_, atol=1e-6)


def test_a_saved_model_turns_swapped_alleles_and_counts_what_is_unmatched(folder):
    plink2(folder, "--bfile cohort --maj-ref force --make-bed --out swapped")
    plink2(folder, "--bfile swapped --exclude-snps rs0-rs4 --make-bed --out fewer")
    assert (folder / "swapped.bim").read_text() != (folder / "cohort.bim").read_text()
    pca = wgpca.PCA(3)
    scores = pca.fit_transform(folder / "cohort.bed")
    pca.save(folder / "model.safetensors")
    for saved in (pickle.loads(pickle.dumps(pca)), wgpca.PCA.load(folder / "model.safetensors")):
        assert_allclose(saved.transform(folder / "swapped.bed"), scores, atol=1e-3)
        # These five have no variation, and so no weight.
        with pytest.warns(UserWarning, match="5 of the model's 2700 variants"):
            assert_allclose(saved.transform(folder / "fewer.bed"), scores, atol=1e-3)


def test_other_formats_and_lost_files(folder):
    plink2(folder, "--bfile cohort --make-pgen --out cohort")
    for name, command in [("cohort.vcf", "plink2 --vcf"), ("cohort.pgen", "plink2 --pfile")]:
        with pytest.raises(ValueError, match=command):
            wgpca.PCA(2).fit(folder / name)
    with pytest.raises(FileNotFoundError, match=r"absent\.bed"):
        wgpca.PCA(2).fit(folder / "absent.bed")


def test_the_manual_runs(folder, monkeypatch):
    monkeypatch.chdir(folder)
    exec(examples_of("genomes.md")[0], {})
    assert (folder / "pcs.svg").exists()
