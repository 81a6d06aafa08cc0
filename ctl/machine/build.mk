INSTALL_STEPS += install-monitor-unit

install-monitor-unit:
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	sed 's|@PREFIX@|$(PREFIX)|' dist/wisp-monitor.service.in \
		>$(DESTDIR)$(PREFIX)/lib/systemd/system/wisp-monitor.service
