LIBRARIES      += popt
BUILD_PACKAGES += libpopt-dev
TARGETS        += $(BUILD)/bin/wisp $(BUILD)/lib/libwispctl.so
INSTALL_STEPS  += install-wisp

$(BUILD)/bin/wisp: $(call objects,ctl analyze) $(COMMON)
	$(link)

$(BUILD)/lib/libwispctl.so.1: $(call objects,ctl/lib) $(COMMON) ctl/lib/libwispctl.map
	$(link) -shared -Wl,-z,defs,-soname,$(@F),--version-script=ctl/lib/libwispctl.map

$(BUILD)/lib/libwispctl.so: $(BUILD)/lib/libwispctl.so.1
	@ln -sf $(<F) $@

install-wisp: all
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $(BUILD)/lib/libwispctl.so.1
	ln -sf libwispctl.so.1 $(DESTDIR)$(PREFIX)/lib/libwispctl.so
	$(call install_pkgconfig,ctl/lib/wispctl.pc.in)
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/bin/wisp
