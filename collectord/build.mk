TARGETS += $(BUILD)/bin/wisp-collectord

$(BUILD)/bin/wisp-collectord: $(call objects,collectord) $(COMMON)
	$(link)
