import numpy as np

a = np.ones((600, 600)) + np.eye(600)
assert np.allclose(np.linalg.solve(a, a @ (a + 1)), a + 1)
