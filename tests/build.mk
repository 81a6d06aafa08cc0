# tests/unit/NAME.c is a cmocka program. tests/programs/NAME.c is a program for tests to trace.
TEST_PACKAGES += libcmocka-dev
TEST_TARGETS  += $(patsubst %.c,$(BUILD)/%,$(call sources,tests/unit tests/programs))

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(COMMON)
	$(link) -lcmocka

$(BUILD)/tests/programs/%: $(BUILD)/obj/tests/programs/%.o
	$(call say,LD,$@)
	@$(CC) -o $@ $^ $(LINK)
