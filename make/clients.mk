# C, C++ and Fortran programs, built against an installed Tenon and against the real MKL.

CLIENT_PREFIX := target/capi-tests/prefix
MKL_PREFIX := target/mkl
MKL_READY := $(MKL_PREFIX)/requirements.txt

TEST_TARGETS += test-clients
TEST_PACKAGES += g++ gfortran pkg-config cmake libeigen3-dev libopenmpi-dev openmpi-bin python3-venv \
	libblas3 liblapack3 liblapacke libtmglib3

$(MKL_READY): capi-tests/mkl/requirements.txt | $(VENV_READY)
	rm -rf $(MKL_PREFIX)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-deps --ignore-installed \
		--prefix $(MKL_PREFIX) --requirement $<
	@install -D -m 644 $< $@

.PHONY: test-clients

test-clients: all test-packages $(VENV_READY) $(MKL_READY) ## build and run C, C++, Fortran, Eigen and MKL programs
	@rm -rf $(CLIENT_PREFIX)
	@$(MAKE) --silent install PREFIX=$(CLIENT_PREFIX) DESTDIR=
	CLIENT_PREFIX="$(CURDIR)/$(CLIENT_PREFIX)" MKL_PREFIX="$(CURDIR)/$(MKL_PREFIX)" \
		CC="$(CC)" CFLAGS="$(CFLAGS)" CXX="$(CXX)" CXXFLAGS="$(CXXFLAGS)" FC="$(FC)" FFLAGS="$(FFLAGS)" \
		PYTHONPATH=capi-tests/suites $(VENV)/bin/python -B -m pytest --quiet -p no:cacheprovider capi-tests/clients $(PYTEST_FLAGS)
