# SPDX-License-Identifier: MIT
# Builds into build/, which is laid out like an installation. Each folder's build.mk adds its
# own rules and appends to the lists below.

VERSION := 1.0.0
PREFIX  ?= /usr/local
BUILD   ?= build
PYTHON  ?= /usr/bin/python3
CFLAGS  ?= -O2 -g

# For another machine: the prefix of its tools and, unless its libraries are installed, their root.
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
ifdef CROSS_COMPILE
CC := $(CROSS_COMPILE)gcc
AR := $(CROSS_COMPILE)ar
endif
TRIPLET := $(shell $(CC) -print-multiarch 2>/dev/null)
MACHINE := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine 2>/dev/null)),arm64,x86_64)
ifdef SYSROOT
override CPPFLAGS += --sysroot=$(SYSROOT)
override LDFLAGS  += --sysroot=$(SYSROOT)
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	      PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig pkg-config
endif

WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wstrict-prototypes -Wformat=2 -Wundef \
	    -Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-nonliteral
COMPILE   = -std=gnu11 -D_GNU_SOURCE -DWISP_VERSION='"$(VERSION)"' -I. -Iinclude -I$(BUILD)/generated \
	    -DWISP_TRIPLET='"$(or $(TRIPLET),$(MACHINE)-linux-gnu)"' \
	    $(WARNINGS) -fsigned-char -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	    $(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LINK      = -pthread -Wl,--gc-sections -Wl,--as-needed -Wl,-z,now $(CFLAGS) $(LDFLAGS)

LIBRARIES      := # pkg-config names; a program keeps only those that it calls
TARGETS        := # what `make` builds
TEST_TARGETS   := # what `make test` builds as well
BENCH_TARGETS  := # what `make bench` builds as well
LINT_STEPS     := # targets that `make lint` runs
BUILD_PACKAGES := gcc make libc6-dev pkg-config
TEST_PACKAGES  := python3 python3-pytest babeltrace2
BENCH_PACKAGES := python3 babeltrace2 lttng-tools liblttng-ust-dev
LINT_PACKAGES  := clang-format sparse shellcheck flake8 mypy

# NAME_x86_64.c and NAME_arm64.c are each for one machine.
foreign = %.bpf.c %_$(filter-out $(MACHINE),x86_64 arm64).c
sources = $(sort $(filter-out $(foreign),$(shell find $1 -name '*.c' 2>/dev/null)))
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

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
# The folders of wisp and of wisp-consumerd. Every program takes what it needs from COMMON too.
COMMAND := ctl analyze monitor reader
DAEMON  := consumerd monitor/sampler
COMMON  := $(BUILD)/obj/common.a
include $(sort $(shell find * -name build.mk ! -path 'build/*'))

LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))
LIBRARY_LIBS   := $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null)

all: $(TARGETS)

$(BUILD)/obj/%.o: %.c | $(BUILD)/libraries-found
	$(call say,CC,$<)
	@$(CC) $(COMPILE) -MMD -MP -c -o $@ $<

# A daemon that kept an old version would refuse the module.
$(patsubst %.c,$(BUILD)/obj/%.o,$(shell grep -rlw --include='*.c' WISP_VERSION co* ctl monitor)): Makefile

$(BUILD)/libraries-found:
	@$(PKG_CONFIG) --exists $(LIBRARIES) || { scripts/need-packages --check $(BUILD_PACKAGES); exit 1; }
	@mkdir -p $(@D) && touch $@

test-programs: all $(TEST_TARGETS)
test:
	$(call need,$(TEST_PACKAGES))
	$(again) test-programs
	@WISP_BUILD=$(abspath $(BUILD)) $(PYTEST) $(TESTS)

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

.PHONY: all test test-programs bench bench-programs lint clean $(LINT_STEPS)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
