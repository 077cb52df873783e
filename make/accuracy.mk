# Eigenvalue and singular value decompositions of hard matrices, beside the reference LAPACK's.

TEST_TARGETS += test-accuracy
TEST_PACKAGES += liblapack3

.PHONY: test-accuracy

test-accuracy: all test-packages $(VENV_READY) ## compare errors with the reference's; ACCURACY_OPTIONS=--large for n up to 2000
	$(VENV)/bin/python -B capi-tests/accuracy/accuracy.py $(ACCURACY_OPTIONS)
