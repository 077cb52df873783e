# The wheel. With PORTABLE=1, all that is shipped is built for glibc 2.28, from conda-forge's copy of it.

ARCH := $(shell uname -m)
WHEELS := target/wheel
SYSROOT_PREFIX := $(CURDIR)/target/sysroot
# The tests run the wheel on this glibc, and for that they need a libgcc as old.
SYSROOT_PACKAGES := sysroot_linux-$(subst x86_64,64,$(ARCH))=2.28 libgcc

TEST_TARGETS += test-wheel

ifeq ($(PORTABLE),1)
export TENON_SYSROOT ?= $(SYSROOT_PREFIX)/$(ARCH)-conda-linux-gnu/sysroot
SHIPPED_CC := $(CURDIR)/packaging/portable-cc
CARGO := env CC="$(SHIPPED_CC)" CARGO_TARGET_$(subst x86,X86,$(subst aarch,AARCH,$(ARCH)))_UNKNOWN_LINUX_GNU_LINKER="$(SHIPPED_CC)" $(CARGO)
WHEEL_PLATFORM := manylinux_2_28_$(ARCH)
all lint-rust: sysroot
else
WHEEL_PLATFORM := auto
endif

.PHONY: sysroot wheel wheel-tree pack-wheel test-wheel

sysroot:
	@test -d "$$TENON_SYSROOT" || { conda=$$(command -v micromamba || command -v mamba || command -v conda) && \
		"$$conda" create --quiet --yes --prefix "$(SYSROOT_PREFIX)" --override-channels --channel conda-forge $(SYSROOT_PACKAGES); } || \
		{ echo "Cannot fetch glibc 2.28. Install micromamba or conda, or set TENON_SYSROOT to the root of such a system." >&2; exit 1; }

wheel: ## build the manylinux wheel tenon-blas in target/wheel
	@$(MAKE) pack-wheel PORTABLE=1

# pip asks for this through packaging/wheel_hook.py.
wheel-tree: all
	@CC="$(SHIPPED_CC)" packaging/stage-wheel $(RELEASE) $(VERSION) "$$WHEEL_TREE"

# auditwheel gives the wheel its tag, and refuses one that needs a newer system.
pack-wheel: all $(VENV_READY)
	@rm -rf $(WHEELS)
	@$(WITH_TREE) $(VENV)/bin/python -B -m hatchling build --target wheel --directory "$$tree" && \
		PATH="$(CURDIR)/$(VENV)/bin:$$PATH" auditwheel repair --plat $(WHEEL_PLATFORM) --only-plat --wheel-dir $(WHEELS) "$$tree"/*.whl

test-wheel: pack-wheel test-packages ## install the wheel in a new environment, and test the Python package there
	CC="$(CC)" $(VENV)/bin/python -B -m pytest --quiet -p no:cacheprovider python/tests/test_wheel.py $(PYTEST_FLAGS)
