"""Two spectra and a principal axis from one reduction of a scatter matrix to tridiagonal form.

F'F is the scatter plus n mean mean'. In a basis that starts with the mean, that adds to one entry,
so a single reduction, which is most of the cost, serves both. Matrices hold their lower triangle.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from boundarylens.data.arrays import Array


def sandwiched(matrix: Array, unit: Array, factor: float) -> Array:
    """P M P for P = I - factor u u': 1 projects the direction out, and 2 reflects it."""
    image = blas.dsymv(1.0, matrix, unit, lower=1)
    image -= factor / 2 * (unit @ image) * unit
    return blas.dsyr2(-factor, unit, image, a=matrix, lower=1, overwrite_a=1)


def both_spectra(count: int, mean: Array, scatter: Array) -> tuple[Array, Array, Array]:
    """The eigenvalues of F'F and of the scatter, ascending, and the scatter's leading vector."""
    if len(scatter) == 1:
        return scatter[0] + count * mean**2, scatter[0], np.ones(1)
    mirror = mean.copy()
    mirror[0] += np.copysign(np.linalg.norm(mean), mean[0])
    mirror /= max(float(np.linalg.norm(mirror)), 1e-300)
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(
        sandwiched(scatter, mirror, 2), lower=1, lwork=16 * len(scatter), overwrite_a=1
    )
    uncentred = np.append(diagonal[0] + count * mean @ mean, diagonal[1:])
    whole, about_mean = (
        linalg.eigvalsh_tridiagonal(each, beside, lapack_driver="sterf")
        for each in (uncentred, diagonal)
    )
    last = len(diagonal) - 1
    unit = diagonal.max() or 1.0  # bisection squares the entries
    _, axis = linalg.eigh_tridiagonal(
        diagonal / unit, beside / unit, select="i", select_range=(last, last)
    )
    axis[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scales, axis[1:], lwork=1)[0]
    return whole, about_mean, axis[:, 0] - 2 * (mirror @ axis) * mirror
