.PHONY: demo

demo: all ## tune Tenon for a NumPy program, then run that on it and on the system's BLAS
	@$(NEED) python3-numpy
	@$(DEBIAN_PYTHON) examples/demo.py --tenon $(TENON)
