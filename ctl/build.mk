LIBRARIES      += popt
BUILD_PACKAGES += libpopt-dev
TARGETS        += $(BUILD)/bin/wisp
INSTALL_STEPS  += install-wisp

$(BUILD)/bin/wisp: $(call objects,ctl analyze) $(COMMON)
	$(link)

install-wisp: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/bin/wisp
