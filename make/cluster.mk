# libtenon_mpi.so and tenon-mpi. Only the last step, which compiles the C calls and links, needs an MPI:
# `make cluster MPICC=mpicc.mpich` chooses another.

MPICC ?= mpicc
CLUSTER_OUT ?= $(RELEASE)
CLUSTER_ARCHIVE := $(RELEASE)/libtenon_cluster.a
# Both find libtenon.so.0 beside themselves, or in ../lib.
CLUSTER_LINK = $(MPICC) $(CFLAGS) -fPIC -fvisibility=hidden cluster/c/mpi_calls.c $(1) $(CLUSTER_ARCHIVE) \
	-Wl,--gc-sections,--strip-debug,-z,defs,-rpath,'$$ORIGIN:$$ORIGIN/../lib' -lm -ldl -lpthread
CLUSTER_EXPORTS = $$(grep -ohE '\b(tenon|cel)_mpi_\w+\(' cluster/include/*.h | sed 's/^/-u/; s/(//')
CLUSTER_LIBRARY_FLAGS := -shared -Wl,--version-script=cluster/c/exports.map,-z,nodelete,-soname,libtenon_mpi.so.0
HAS_MPI = $(MPICC) -E -include mpi.h -xc /dev/null >/dev/null 2>&1
ON_LOOPBACK := target/cluster-tests/loopback.so
DENSE_TESTS := cluster/tests/test_dense_factorizations.py
CLUSTER_PREFIX := target/cluster-tests/prefix
CLUSTER_PYTEST = CFLAGS="$(CFLAGS)" FFLAGS="$(FFLAGS)" PYTHONPATH=capi-tests/suites:cluster/tests \
	$(VENV)/bin/python -B -m pytest --quiet -p no:cacheprovider -p mpi_fixtures $(PYTEST_FLAGS)

TEST_TARGETS += test-cluster
TEST_PACKAGES += libopenmpi-dev openmpi-bin gfortran pkg-config

.PHONY: cluster cluster-archive cluster-link install-cluster cluster-prefix test-cluster test-scalapack test-mpich \
	bench-cluster

# The same features as `all`, so nothing that it has built is built again.
cluster-archive: all
	MAKEFLAGS= $(CARGO) build --release --locked --workspace --features tenon/full-lapack,tenon-cluster/mpi --lib

cluster-link:
	@$(HAS_MPI) || $(NEED) libopenmpi-dev openmpi-bin
	@$(HAS_MPI) || { echo "$(MPICC) cannot include mpi.h: install your MPI's headers, or set MPICC." >&2; exit 1; }
	@mkdir -p $(CLUSTER_OUT)
	@$(call CLUSTER_LINK,$(CLUSTER_LIBRARY_FLAGS) $(CLUSTER_EXPORTS)) -o $(CLUSTER_OUT)/libtenon_mpi.so
	@ln -sf libtenon_mpi.so $(CLUSTER_OUT)/libtenon_mpi.so.0
	@$(call CLUSTER_LINK,cluster/c/main.c) -o $(CLUSTER_OUT)/tenon-mpi

cluster: cluster-archive ## build target/release/libtenon_mpi.so and target/release/tenon-mpi
	@$(MAKE) cluster-link

install-cluster: install ## after make cluster: install those too, with their headers
	@test -e $(CLUSTER_OUT)/tenon-mpi || { echo "There is no tenon-mpi yet: run make cluster first." >&2; exit 1; }
	@$(WITH_TREE) packaging/stage-cluster $(CLUSTER_OUT) $(VERSION) "$$tree" && \
		packaging/place "$$INSTALL_ROOT" tenon-mpi "$$tree"

$(ON_LOOPBACK): cluster/tests/loopback.c
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -shared -fPIC $< -o $@

cluster-prefix: test-packages cluster $(VENV_READY) $(ON_LOOPBACK)
	@rm -rf $(CLUSTER_PREFIX)
	@$(MAKE) --silent install-cluster PREFIX=$(CLUSTER_PREFIX) DESTDIR=

test-cluster: cluster-prefix ## run the MPI library and tenon-mpi on up to 4 ranks
	$(CLUSTER_PYTEST) cluster/tests --ignore $(DENSE_TESTS)

test-scalapack: cluster-prefix ## run Debian's ScaLAPACK testers and HPL on 4 ranks; not in CI
	@$(NEED) scalapack-mpi-test hpcc
	$(CLUSTER_PYTEST) $(DENSE_TESTS)

test-mpich: cluster-archive ## link with MPICH, and run the tests of the library and tenon-mpi; not in CI
	@$(NEED) libmpich-dev mpich
	CLUSTER_MPI=mpich $(MAKE) -o cluster-archive test-cluster MPICC=mpicc.mpich CLUSTER_OUT=target/mpich

bench-cluster: cluster-prefix ## measure the figures of docs/performance.md
	$(VENV)/bin/python -B cluster/tests/measure.py $(FIGURES)
