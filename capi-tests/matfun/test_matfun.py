"""The matrix functions through the Python package, against SciPy and references of 100 digits."""

import compare
import numpy as np
import pytest
import tenon


@pytest.mark.parametrize("is_single", [False, True], ids=["double", "single"])
@pytest.mark.parametrize("function", compare.FUNCTIONS)
def test_errors_on_hard_matrices_are_within_ten_times_scipys(function, is_single):
    errors = list(compare.errors(function, is_single))
    assert len(errors) >= 25
    assert [case for case in errors if not case[1] <= 10 * case[2]] == []


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_any_layout_gives_a_result_of_the_same_type(dtype):
    x = np.arange(18).reshape(3, 6).astype(dtype)[:, ::2]
    for layout in x, np.asfortranarray(x):
        p = tenon.polyval(np.array([1, 2, 3], dtype), layout)
        assert p.dtype == dtype
        np.testing.assert_array_equal(p, np.eye(3) + 2 * x + 3 * x @ x)


@pytest.mark.parametrize(
    ("a", "kind", "cause"),
    [
        ([[np.nan]], ValueError, "NaN"),
        ([[1000.0]], OverflowError, "too large"),
        ([[1.0, 2.0]], ValueError, "square"),
        ([[None]], TypeError, "precision"),
    ],
)
def test_bad_input_raises_an_error_that_names_the_cause(a, kind, cause):
    with pytest.raises(kind, match=cause):
        tenon.expm(a)
