"""Asks `stein` for the vectors of a cluster on which inverse iteration fails; prints the result."""

import numpy as np
from scipy.linalg import lapack

# A rank-one matrix in tridiagonal form, behind a block of its own.
d = np.array([7, 1.9069436355083143e-16, -2.430233649657191e-16, 2.773640363268761e-17])
d = np.append(d, [0.89958094262791133, 0.1004190573720881])
e = np.array([0, -5.7902127147714035e-17, 2.0159594987511484e-17, 5.946433702560692e-16])
e = np.append(e, -0.30055793166807193)
count, values, blocks, ends, _ = lapack.dstebz(d, e, 0, 0, 0, 0, 0, 2 * np.finfo(float).tiny, "B")
vectors, info = lapack.dstein(d, e, values, blocks, ends)
residual = (np.diag(d) + np.diag(e, 1) + np.diag(e, -1)) @ vectors - vectors * values
# The drivers reach the same routine from inside the reference's archive.
dense = np.diag(d[1:]) + np.diag(e[1:], 1)
driver_info = lapack.dsyevx(dense, abstol=2 * np.finfo(float).tiny)[-1]
print(info, driver_info)
print(np.abs(residual).max(), np.abs(vectors.T @ vectors - np.eye(count)).max())
