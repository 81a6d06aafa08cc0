LIBRARIES      += liburcu-bp
BUILD_PACKAGES += liburcu-dev
TARGETS        += $(BUILD)/bin/wisp-consumerd
INSTALL_STEPS  += install-consumerd

$(BUILD)/bin/wisp-consumerd: $(call objects,consumerd) $(COMMON)
	$(link)

install-consumerd: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/bin/wisp-consumerd
