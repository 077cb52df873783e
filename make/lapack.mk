# LAPACK and LAPACKE, called from Python through their exported names.

TEST_TARGETS += test-lapack

.PHONY: test-lapack

test-lapack: all test-packages $(VENV_READY) ## check LAPACK's answers on hard input, and LAPACKE in both layouts
	$(VENV)/bin/python -B -m pytest --quiet -p no:cacheprovider capi-tests/lapack $(PYTEST_FLAGS)
