# wisp and its daemon, with the additions that doc/architecture.md goes through.
EXTENDED     := $(BUILD)/tests/manual/bin
TEST_TARGETS += $(EXTENDED)/wisp $(EXTENDED)/wisp-consumerd

$(EXTENDED)/wisp: $(call objects,$(COMMAND) examples/extension/command.c examples/extension/report.c) $(COMMON)
	$(link)

$(EXTENDED)/wisp-consumerd: $(call objects,$(DAEMON) examples/extension/source.c examples/extension/faults.c \
		tests/manual/bare_kind.c) $(COMMON)
	$(link)
