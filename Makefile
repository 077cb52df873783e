# `make` builds the library and the `tenon` command; `make help` lists the rest.
#
# Each part of the project has its rules in make/*.mk and joins in through these lists:
#   TEST_TARGETS, LINT_TARGETS     targets that `make test` and `make lint` run
#   TEST_PACKAGES, LINT_PACKAGES   Debian packages that those targets need

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

CARGO ?= cargo
JOBS ?= 2
RELEASE := target/release
LIBRARY := $(RELEASE)/libtenon.so
MKL_LIBRARY := $(RELEASE)/libtenon_mkl.so
HOOKS := $(RELEASE)/libtenon_hooks.so $(RELEASE)/libtenon_ilp64.so
TENON := $(RELEASE)/tenon
NEED := scripts/need-packages
DEBIAN_PYTHON := /usr/bin/python3
VENV := target/venv
VENV_READY := $(VENV)/requirements.txt

FC := gfortran
# It compiles and links what is installed. The tests use CC.
SHIPPED_CC = $(CC)
CFLAGS := -std=gnu11 -O2 -g -Wall -Wextra -Wshadow -Werror
CXXFLAGS := -std=c++17 -O1 -Wall -Wextra -Werror
FFLAGS := -O1 -Wall -Wextra -Werror

# The feature `full-lapack` compiles the reference LAPACK.
BUILD_PACKAGES := gcc binutils gfortran
TEST_TARGETS := test-rust
TEST_PACKAGES :=
LINT_TARGETS :=
LINT_PACKAGES :=

include $(sort $(wildcard make/*.mk))

.PHONY: all test test-packages test-rust lint lint-packages clean help

# Without its feature `mpi`, tenon-cluster would put an empty archive in place of the one that `make cluster` links.
all: ## build libtenon.so, libtenon_mkl.so and tenon in target/release
	@for tool in $(CC) nm $(FC); do command -v $$tool >/dev/null || exec $(NEED) $(BUILD_PACKAGES); done
	$(CARGO) build --release --locked --workspace --exclude tenon-cluster --features tenon/full-lapack
	@ln -sf libtenon.so $(LIBRARY).0
	@$(MAKE) --silent $(COMPAT) $(HOOKS)

test: all test-packages ## run every test, JOBS at a time
	@$(MAKE) --jobs=$(JOBS) --keep-going --output-sync=target --assume-old=all \
		--assume-old=test-packages $(TEST_TARGETS)
	@echo "All tests passed."

test-packages:
	@$(NEED) $(TEST_PACKAGES)

# Only the library's own unit tests need it compiled again. The others use what `all` has built.
CARGO_TEST = MAKEFLAGS= $(CARGO) test --locked --no-fail-fast --quiet
AS_BUILT := --release --workspace --features tenon/full-lapack

test-rust: all ## run the Rust unit and property tests
	$(CARGO_TEST) $(AS_BUILT) --exclude tenon
	$(CARGO_TEST) $(AS_BUILT) --test interleavings --test layers
	$(CARGO_TEST) --package tenon --lib

lint: lint-packages ## check formatting and run every language's linter
	@$(MAKE) --keep-going --assume-old=lint-packages $(LINT_TARGETS)

lint-packages:
	@$(NEED) $(BUILD_PACKAGES) $(LINT_PACKAGES)

clean: ## remove everything that was built
	rm -rf target

help: ## list these targets
	@sed -nE 's/^([a-z0-9-]+):.*## (.*)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 22
