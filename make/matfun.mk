# The matrix functions, from Python, beside SciPy's.

MATFUN_PYTHON = PYTHONPATH=python $(VENV)/bin/python -B

TEST_TARGETS += test-matfun

.PHONY: test-matfun compare-matfun

test-matfun: all $(VENV_READY) ## check expm, cosm and sinm on hard matrices
	$(MATFUN_PYTHON) -m pytest --quiet -p no:cacheprovider capi-tests/matfun

compare-matfun: all $(VENV_READY) ## print their errors and times beside SciPy's
	$(MATFUN_PYTHON) capi-tests/matfun/compare.py errors
	$(MATFUN_PYTHON) capi-tests/matfun/compare.py times
