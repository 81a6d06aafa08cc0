# Installing. doc/install.md has the variables.
LIB     ?= lib
UNITDIR ?= $(PREFIX)/lib/systemd/system
MAN     ?= yes

MANIFEST = $(PREFIX)/share/wisp/installed-files
STAGED   = $(STAGE)$(PREFIX)

# The system's own folders need no run path.
comma := ,
RPATH  = $(if $(filter /usr,$(PREFIX)),,-Wl$(comma)-rpath$(comma)$${libdir})

# $(call fill_in,FOLDER,TEMPLATE...)
fill_in = install -d $1 && for template in $2; do \
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIB@|$(LIB)|; s|@RPATH@|$(RPATH)|; s|@VERSION@|$(VERSION)|' \
		$$template >$1/$$(basename $$template .in) || exit; done

# Everything is laid out in a temporary folder first, and copied from there with a record.
install: all
	@case '$(PREFIX)' in /*[\ :]* | [!/]* | '') \
		echo "PREFIX '$(PREFIX)' must be absolute, without a space or a colon" >&2; exit 1;; esac
	@$(if $(filter $(LIB),lib lib64 lib/$(TRIPLET)),, \
		echo "LIB '$(LIB)' must be lib, lib64 or lib/$(TRIPLET)" >&2; exit 1)
	@stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && umask 022 && \
		$(MAKE) -s stage STAGE="$$stage" && \
		dist/place install '$(DESTDIR)' '$(MANIFEST)' "$$stage"

uninstall:
	@dist/place uninstall '$(DESTDIR)' '$(MANIFEST)'

stage:
	install -D -t $(STAGED)/bin $(filter $(BUILD)/bin/%,$(TARGETS))
	install -D -m 644 -t $(STAGED)/$(LIB) $(BUILD)/lib/libwisp*.so.1 $(filter %.a,$(TARGETS))
	cp -P $(BUILD)/lib/libwisp*.so $(STAGED)/$(LIB)
	install -D -m 644 -t $(STAGED)/$(LIB)/wisp $(HELPERS)
	cp -RP $(PRELOADS) $(STAGED)/$(LIB)/wisp
	cp -R include $(STAGED)
	$(call fill_in,$(STAGED)/$(LIB)/pkgconfig,ust/*.pc.in ctl/lib/*.pc.in)
	$(call fill_in,$(STAGED)/$(LIB)/cmake/wisp,dist/cmake/*.in)
	$(call fill_in,$(STAGE)$(UNITDIR),dist/*.service.in)
	install -D -m 644 dist/sysusers.conf $(STAGED)/lib/sysusers.d/wisp.conf
	install -D -m 644 -t $(STAGED)/share/zsh/site-functions dist/completion/_wisp
	install -D -m 644 -t $(STAGED)/share/bash-completion/completions dist/completion/wisp
	for daemon in wisp-consumerd wisp-collectord; do \
		ln -s wisp $(STAGED)/share/bash-completion/completions/$$daemon; done
	install -d $(STAGED)/share/doc/wisp
	cp -R README.md CHANGELOG.md doc examples $(STAGED)/share/doc/wisp
	find $(STAGED)/share/doc \( -name build.mk -o -name __pycache__ \) -prune -exec rm -r {} +
	$(if $(filter yes,$(MAN)),$(call man_pages,$(STAGED)/share/man))

# The commands' pages come from their --help. RUN is what runs a program of another machine.
man_pages = RUN='$(RUN)' dist/man/make-pages $(BUILD)/bin $1 $(VERSION) $(PREFIX)/share/doc/wisp

man: all
	@$(call man_pages,$(BUILD)/share/man)

.PHONY: install uninstall stage man
