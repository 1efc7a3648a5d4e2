# make install [PREFIX=/usr/local] [DESTDIR=...]; see docs/c.md.
PREFIX ?= /usr/local
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
export CARGO_TARGET_DIR

version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
soname := libtickwell.so.$(firstword $(subst ., ,$(version)))
built := $(CARGO_TARGET_DIR)/$(patsubst dev,debug,$(PROFILE))
lib := $(DESTDIR)$(PREFIX)/lib

.PHONY: all install install-built headers

all:
	$(CARGO) build --locked --profile $(PROFILE)

install: all
	$(MAKE) install-built

# Without cargo, for use under sudo after `make`.
install-built:
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" include/*
	install -D -m 644 -t "$(lib)" "$(built)/libtickwell.a"
	install -m 755 "$(built)/libtickwell.so" "$(lib)/$(soname)"
	ln -sf $(soname) "$(lib)/libtickwell.so"
	install -d "$(lib)/pkgconfig"
	{ echo "prefix=$(PREFIX)"; cat tickwell.pc.in; echo "Version: $(version)"; } > "$(lib)/pkgconfig/tickwell.pc"

headers:
	WRITE_HEADERS=1 $(CARGO) test --locked --test headers
