TARGETS       += $(BUILD)/bin/wisp-collectord
INSTALL_STEPS += install-collectord

$(BUILD)/bin/wisp-collectord: $(call objects,collectord) $(COMMON)
	$(link)

install-collectord: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/bin/wisp-collectord
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	sed 's|@PREFIX@|$(PREFIX)|' dist/wisp-collectord.service.in \
		>$(DESTDIR)$(PREFIX)/lib/systemd/system/wisp-collectord.service
