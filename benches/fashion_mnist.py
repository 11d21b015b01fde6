"""Takes Fashion-MNIST from a file through `wgpca fit --backend gpu` to scores, and checks the
accuracy contract against NumPy in float64.

    python benches/fashion_mnist.py BINARY

The variable FASHION_MNIST names the training images' gzipped IDX file, if it is not Debian's.
"""

import gzip
import json
import subprocess
import sys
import tempfile

import numpy as np
from peers import FASHION_MNIST

K = 50


def main(binary: str) -> None:
    x = np.frombuffer(gzip.decompress(FASHION_MNIST.read_bytes()), np.uint8, offset=16).reshape(
        -1, 784
    )
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", x)
        command = [binary, "fit", f"{folder}/x.npy", "-k", str(K), "--backend", "gpu", "--json"]
        command += ["--scores", f"{folder}/scores.npy"]
        fit = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        scores = np.load(f"{folder}/scores.npy")

    z = (x - x.mean(0)) / x.std(0)
    covariance = z.T @ z / (len(z) - 1)
    exact = np.linalg.eigvalsh(covariance)[::-1][:K]
    variances, w = np.array(fit["explained_variance"]), np.array(fit["components"]).T
    residuals = np.linalg.norm(covariance @ w - w * variances, axis=0)
    errors = {
        "an eigenvalue, of the largest": (np.abs(variances - exact) / exact[0], 1e-5),
        "an eigenvalue, of itself": (np.abs(variances / exact - 1), 1e-3),
        "a residual": (residuals / exact[0], 1e-5),
        "orthonormality": (np.abs(w.T @ w - np.eye(K)), 1e-6),
        "a score": (np.abs(scores - z @ w).max(1) / np.linalg.norm(z, axis=1), 1e-5),
    }
    print(f"{fit['n_rows']} images on {fit['device']}, in {fit['precision']} precision")
    for what, (error, allowed) in errors.items():
        print(f"{what}: off by {error.max():.1e} at most, where {allowed:.0e} is allowed")
    if fit["backend"] != "gpu" or not all(
        error.max() <= allowed for error, allowed in errors.values()
    ):
        sys.exit("The fit left the GPU, or misses the accuracy contract.")


if __name__ == "__main__":
    main(*sys.argv[1:])
