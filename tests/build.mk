# tests/unit/NAME.c is a cmocka program. tests/programs/NAME.c is a program for tests to trace.
TEST_PACKAGES += libcmocka-dev
TEST_TARGETS  += $(patsubst %.c,$(BUILD)/%,$(call sources,tests/unit tests/programs))

$(BUILD)/tests/consumerd.a: $(filter-out %/main.o,$(call objects,$(DAEMON)))
	$(archive)

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/tests/consumerd.a $(COMMON)
	$(link) -lcmocka

$(BUILD)/tests/programs/%: $(BUILD)/obj/tests/programs/%.o
	$(call say,LD,$@)
	@$(CC) -o $@ $^ $(LINK)

# One more than there are CPUs, because tests often wait. With 0, pytest runs them itself, in turn.
TEST_PACKAGES += python3-pytest-timeout python3-pytest-xdist util-linux
WORKERS ?= $(shell cpus=$$(nproc); echo $$((cpus < 8 ? cpus + 1 : 8)))
TIMES   ?= 10
# A test that hangs fails after this, instead of holding up the run. 0 is no limit.
TEST_SECONDS ?= 600
PYTEST   = $(PYTHON) -m pytest -q -n $(WORKERS) --dist loadgroup --timeout $(TEST_SECONDS) \
	   -o timeout_func_only=true

test-repeat:
	$(call need,$(TEST_PACKAGES))
	$(again) test-programs
	@WISP_BUILD=$(abspath $(BUILD)) tests/repeat '$(TIMES)' '$(BUSY)' $(BUILD)/repeat $(PYTEST) $(TESTS)

.PHONY: test-repeat
