# Installs under $(DESTDIR)$(PREFIX), and makes packages. docs/install.md lists the files.

PREFIX ?= /usr/local
VERSION = $(shell sed -nE 's/^version = "(.*)"/\1/p' Cargo.toml)
COMPAT := $(RELEASE)/compat
# In the environment, a path stays text whatever it holds.
export INSTALL_ROOT := $(DESTDIR)$(PREFIX)
WITH_TREE = tree=$$(mktemp --directory) && trap 'rm -rf "$$tree"' EXIT &&

.PHONY: install uninstall dist

$(COMPAT): $(LIBRARY) $(MKL_LIBRARY) packaging/compatibility pkgconfig/MKLConfig.cmake
	CC="$(SHIPPED_CC)" packaging/compatibility $(RELEASE) $(VERSION) $@

$(RELEASE)/libtenon_ilp64.so: loader/ilp64-names $(LIBRARY)
	$< $(LIBRARY) | $(SHIPPED_CC) -shared -s -nostdlib -x assembler - -o $@

$(RELEASE)/libtenon_hooks.so: loader/hooks.c $(LIBRARY)
	$(SHIPPED_CC) $(CFLAGS) -shared -fPIC -s $< -o $@ -ldl

$(LIBRARY) $(TENON) $(RELEASE)/libtenon_mkl.a $(RELEASE)/mkl-interface:
	@echo "There is no $@ yet: run make first." >&2; exit 1

# It does not run cargo, because root seldom has the user's.
install: $(TENON) $(COMPAT) $(HOOKS) ## after make: install the library, command, headers and manual under PREFIX
	@$(WITH_TREE) packaging/stage $(RELEASE) $(VERSION) "$$tree" && packaging/place "$$INSTALL_ROOT" tenon "$$tree"

uninstall: ## remove what was installed under PREFIX
	@test ! -e "$$INSTALL_ROOT/share/tenon/tenon-mpi.files" || packaging/place "$$INSTALL_ROOT" tenon-mpi
	@packaging/place "$$INSTALL_ROOT" tenon

dist: all ## write a tarball and a Debian package into target/dist
	@$(NEED) python3
	@packaging/dist $(RELEASE) $(VERSION) target/dist
