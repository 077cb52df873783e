# The sparse solvers beside their peers. This measures speed, so it is no part of `make test`.

PEERS_VENV := target/sparse-peers

.PHONY: compare-sparse compare-direct

compare-sparse: all ## time tenon solve beside PETSc and PyAMG (COMPARE="64 --variable")
	@$(NEED) python3-petsc4py-real python3-scipy python3-venv openmpi-bin
	test -d $(PEERS_VENV) || $(DEBIAN_PYTHON) -m venv --system-site-packages $(PEERS_VENV)
	@# Debian's petsc4py is built for NumPy 1.
	$(PEERS_VENV)/bin/pip install --quiet --disable-pip-version-check pyamg==5.4.1 'numpy<2'
	$(PEERS_VENV)/bin/python -B scripts/sparse-peers/race.py $(COMPARE)

compare-direct: all $(VENV_READY) ## time the direct solver beside CHOLMOD and MUMPS
	@$(NEED) libsuitesparse-dev libmumps-seq-dev
	$(CC) $(CFLAGS) scripts/sparse-peers/factor.c -o target/factor-peer -lcholmod -ldmumps_seq
	$(VENV)/bin/python -B scripts/sparse-peers/direct.py $(RELEASE) target/factor-peer
