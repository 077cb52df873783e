# C, C++ and Fortran are also compiled with warnings as errors: see CFLAGS and FFLAGS.

LINT_TARGETS += lint-rust lint-shell lint-python lint-c
LINT_PACKAGES += git shellcheck clang-format libhwloc-dev pkg-config

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1)))
SHELL_SOURCES = $(shell git grep --untracked -lE '^.!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.rs' ':!*.md' ':!*.py')
PYTHON_SOURCES = $(call sources,'*.py')
PYTHON_TYPED = $(call sources,'*.py' ':!*/test_*.py' ':!python/tests/*')
C_SOURCES = $(call sources,'capi-tests/*.[ch]' 'capi-tests/*.cpp' 'examples/*.[ch]' 'cluster/*.[ch]' 'mkl/*.[ch]' 'scripts/*.c' 'loader/*.c')

.PHONY: lint-rust lint-shell lint-python lint-c format

lint-rust: lint-packages
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets --all-features -- -D warnings

lint-shell: lint-packages
	shellcheck $(SHELL_SOURCES)

lint-python: $(VENV_READY)
	$(VENV)/bin/ruff format --check $(PYTHON_SOURCES)
	$(VENV)/bin/ruff check $(PYTHON_SOURCES)
	$(VENV)/bin/mypy $(PYTHON_TYPED)

lint-c: lint-packages
	@clang-format --dry-run --Werror $(C_SOURCES)

format: lint-packages $(VENV_READY) ## format the Rust, Python and C sources
	$(CARGO) fmt --all
	$(VENV)/bin/ruff format $(PYTHON_SOURCES)
	@clang-format -i $(C_SOURCES)
