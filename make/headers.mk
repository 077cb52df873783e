# The generated headers, Fortran module and list of routines. They are committed.

HEADER_PACKAGES := python3 cbindgen

TEST_TARGETS += test-headers
TEST_PACKAGES += $(HEADER_PACKAGES)

SYMBOLS := capi-tests/exported-symbols.txt

.PHONY: headers symbols test-headers

headers: ## regenerate include/ and docs/routines.md from src/abi and mkl/interface
	@$(NEED) $(BUILD_PACKAGES) $(HEADER_PACKAGES)
	$(DEBIAN_PYTHON) -B scripts/headers/generate.py
	$(CARGO) run --quiet --package tenon-mkl-interface headers include

# It only adds: a name that has been released stays.
symbols: all ## add new exports to the list that CI checks for removals
	nm --dynamic --defined-only --just-symbols $(LIBRARY) | grep -vxE '__gmon_start__|tenon_(caller_verdicts|judge_caller|forget_callers|internal_services|shared_.*|guard_.*)' \
		| LC_ALL=C sort --unique --output $(SYMBOLS) - $(SYMBOLS)

test-headers: all test-packages ## check that the headers are current
	$(DEBIAN_PYTHON) -B scripts/headers/generate.py --check
	$(MKL_INTERFACE) check include
