# libtenon_mkl.so: the crates in mkl/, linked with stubs that share libtenon.so's verdicts on callers.

MKL_INTERFACE := $(RELEASE)/mkl-interface
MKL_LINKING := $(RELEASE)/mkl-linking
LIST_ABSENT = $(DEBIAN_PYTHON) -B scripts/mkl_absent.py $(MKL_PREFIX)/lib/libmkl_rt.so.? $(LIBRARY) $(MKL_LIBRARY)

TEST_TARGETS += test-families

.PHONY: test-families mkl-absent

$(MKL_LIBRARY): $(RELEASE)/libtenon_mkl.a $(MKL_INTERFACE) mkl/shared_names.c
	$(MKL_INTERFACE) link $(MKL_LINKING)
	$(SHIPPED_CC) -shared -fPIC mkl/shared_names.c -Wl,-soname,libtenon.so.0 -o $(MKL_LINKING)/host.so
	$(SHIPPED_CC) -shared $(MKL_LINKING)/stubs.s $(MKL_LINKING)/aliases.ld $< $(MKL_LINKING)/host.so -o $@ -lm -ldl -lpthread \
		-Wl,--version-script=$(MKL_LINKING)/exports.map,--gc-sections,--strip-debug,-Bsymbolic \
		-Wl,-z,defs,-z,nodelete,-soname,libtenon_mkl.so.0,-rpath,'$$ORIGIN'
	@ln -sf libtenon_mkl.so $@.0

test-families: all test-packages $(VENV_READY) $(MKL_READY) ## check vector math, FFTs, the sparse BLAS and PARDISO
	$(VENV)/bin/python -B -m pytest --quiet -p no:cacheprovider capi-tests/families $(PYTEST_FLAGS)
	$(LIST_ABSENT) | diff docs/mkl-absent.md - || { echo "Run make mkl-absent." >&2; exit 1; }

mkl-absent: all $(MKL_READY) ## regenerate the list of MKL's names that Tenon lacks
	$(LIST_ABSENT) >docs/mkl-absent.md
