LIBRARIES      += liburcu-bp
BUILD_PACKAGES += liburcu-dev
TARGETS        += $(BUILD)/bin/wisp-consumerd

$(BUILD)/bin/wisp-consumerd: $(call objects,$(DAEMON)) $(COMMON)
	$(link)
