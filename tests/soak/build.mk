SOAK_MINUTES ?= 20
SOAK_SEED    ?=

soak:
	$(call need,$(TEST_PACKAGES))
	$(again) test-programs
	@WISP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m soak.soak $(SOAK_MINUTES) $(SOAK_SEED)

.PHONY: soak
