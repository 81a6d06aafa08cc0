# SPDX-License-Identifier: MIT
# Builds into build/, which is laid out like an installation. Each folder's build.mk adds its
# own rules and appends to the lists below.

VERSION := 0.1.0
PREFIX  ?= /usr/local
BUILD   ?= build
PYTHON  ?= /usr/bin/python3
CFLAGS  ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wstrict-prototypes -Wformat=2 -Wundef \
	    -Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-nonliteral
COMPILE   = -std=gnu11 -D_GNU_SOURCE -DWISP_VERSION='"$(VERSION)"' -I. -Iinclude -I$(BUILD)/generated \
	    $(WARNINGS) -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	    $(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LINK      = -pthread -Wl,--gc-sections -Wl,--as-needed -Wl,-z,now $(CFLAGS) $(LDFLAGS)

LIBRARIES      := # pkg-config names; a program keeps only those that it calls
TARGETS        := # what `make` builds
TEST_TARGETS   := # what `make test` builds as well
BENCH_TARGETS  := # what `make bench` builds as well
INSTALL_STEPS  := # targets that `make install` runs
LINT_STEPS     := # targets that `make lint` runs
BUILD_PACKAGES := gcc make libc6-dev pkg-config
TEST_PACKAGES  := python3 python3-pytest babeltrace2
BENCH_PACKAGES := python3 babeltrace2 lttng-tools liblttng-ust-dev
LINT_PACKAGES  := clang-format sparse shellcheck flake8 mypy

sources = $(sort $(shell find $1 -name '*.c' ! -name '*.bpf.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$1))
say     = @printf '  %-7s %s\n' $1 $2; mkdir -p $(@D)
need    = @scripts/need-packages $(sort $(BUILD_PACKAGES) $1)
again   = @$(MAKE) --no-print-directory -j$$(nproc)

define link
$(call say,LD,$@)
@$(CC) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LINK) $(LIBRARY_LIBS) -lm
endef

define archive
$(call say,AR,$@)
@rm -f $@ && $(AR) qcs $@ $^
endef

define install_pkgconfig
install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' $1 \
	>$(DESTDIR)$(PREFIX)/lib/pkgconfig/$(basename $(notdir $1))
endef

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
COMMON := $(BUILD)/obj/common.a
include $(sort $(shell find * -name build.mk ! -path 'build/*'))

LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
LIBRARY_LIBS   := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null)

all: $(TARGETS)

$(BUILD)/obj/%.o: %.c | $(BUILD)/libraries-found
	$(call say,CC,$<)
	@$(CC) $(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/libraries-found:
	@pkg-config --exists $(LIBRARIES) || { scripts/need-packages --check $(BUILD_PACKAGES); exit 1; }
	@mkdir -p $(@D) && touch $@

install: all $(INSTALL_STEPS)

test-programs: all $(TEST_TARGETS)
test:
	$(call need,$(TEST_PACKAGES))
	$(again) test-programs
	@WISP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q $(TESTS)

bench-programs: all $(BENCH_TARGETS)
bench:
	$(call need,$(BENCH_PACKAGES))
	$(again) bench-programs
	@WISP_BUILD=$(abspath $(BUILD)) $(PYTHON) bench/run.py $(BENCHES)

lint:
	$(call need,$(LINT_PACKAGES))
	$(again) $(LINT_STEPS)

clean:
	rm -rf $(BUILD)

.PHONY: all install test test-programs bench bench-programs lint clean $(INSTALL_STEPS) $(LINT_STEPS)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
