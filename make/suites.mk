# Other people's test suites and programs, run on Tenon.

SUITES := capi-tests/suites
NETLIB := $(DEBIAN_PYTHON) -B $(SUITES)/netlib.py
TINY_BLOCKS := --set TENON_TUNING_DB=$(CURDIR)/tests/data/tiny-blocks.toml --set TENON_NUM_THREADS=2
SUITE_TARGETS := test-netlib-tiny test-netlib test-netlib-64 test-wheels test-debian-python \
	test-programs

TEST_TARGETS += $(SUITE_TARGETS)
TEST_PACKAGES += libblas-test libblas64-test liblapack-test liblapack64-test hpcc octave \
	r-base-core python3-numpy python3-scipy python3-sklearn python3-threadpoolctl python3-pytest \
	python3-hypothesis python3-venv

.PHONY: $(SUITE_TARGETS) test-julia
$(SUITE_TARGETS): all test-packages

test-julia: all ## run Julia's LinearAlgebra tests under tenon run; it takes an hour, and is not in CI
	@command -v julia >/dev/null || { echo "There is no julia on the PATH." >&2; exit 1; }
	$(TENON) run --summary -- julia -e 'Base.runtests(["LinearAlgebra"]; ncores = $(JOBS))'

test-netlib: ## run netlib's BLAS, CBLAS and LAPACK testers
	$(NETLIB)

test-netlib-tiny: ## the same with tiny blocks, so that the blocked and threaded paths run
	$(NETLIB) $(TINY_BLOCKS)

test-netlib-64: ## the same with 64-bit integers
	$(NETLIB) --ilp64

test-debian-python: ## run the tests of numpy.linalg and scipy.linalg in Debian's builds
	$(DEBIAN_PYTHON) -B $(SUITES)/python_linalg.py

test-wheels: $(VENV_READY) ## the same in the wheels from PyPI
	$(VENV)/bin/python -B $(SUITES)/python_linalg.py

test-programs: $(VENV_READY) ## run NumPy, HPL, Octave, R and scikit-learn programs
	$(VENV)/bin/python -B -m pytest --quiet -p no:cacheprovider $(SUITES)
