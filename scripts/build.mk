# What `make lint` checks: the style of all code, and the types of the product's source.
LINT_STEPS += lint-format lint-types lint-scripts lint-layers

all_files = $(shell find * -type f \( $1 \) ! -path 'build/*')
C_FILES   = $(call all_files,-name '*.[ch]' -o -name '*.cpp')
CHECKED   = $(patsubst %.c,$(BUILD)/lint/%.ok,$(call sources,core common ust consumerd collectord $(COMMAND)))

format:
	@clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-types: $(CHECKED)

$(BUILD)/lint/%.ok: %.c $(BUILD)/obj/%.o
	$(call say,CHECK,$<)
	@$(CC) $(COMPILE) -Werror -fsyntax-only $<
	@scripts/run-sparse $< $(COMPILE)
	@touch $@

lint-scripts:
	@shellcheck .ci/run $$(grep -rlE '^#!/bin/(ba)?sh' * --exclude-dir=build)
	@$(PYTHON) -m flake8
	@$(PYTHON) -m mypy --no-error-summary bench/*.py examples/*.py

lint-layers: $(addprefix $(BUILD)/,bin/wisp bin/wisp-consumerd bin/wisp-collectord lib/libwispctl.so.1)
	@scripts/check-layers
	@scripts/check-tags
	@scripts/check-common $(BUILD)

.PHONY: format
