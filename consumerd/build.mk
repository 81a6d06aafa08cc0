LIBRARIES      += liburcu-bp
BUILD_PACKAGES += liburcu-dev
TARGETS        += $(BUILD)/bin/wisp-consumerd

$(BUILD)/bin/wisp-consumerd: $(call objects,$(DAEMON)) $(COMMON)
	$(link)

$(BUILD)/obj/consumerd/capture/kernel_symbols.o: $(BUILD)/generated/bpf/symbol.bpf.h
