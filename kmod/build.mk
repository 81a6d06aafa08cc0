# `make kmod` builds in a folder of links to the source, so that each kernel has its own objects.
KDIR ?= /lib/modules/$(shell uname -r)/build
KMOD_FILES = Kbuild $(wildcard core/* kmod/*)
KMOD = $(BUILD)/kmod/$(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' $(KDIR)/include/generated/utsrelease.h)

kmod: kernel-headers
	@mkdir -p $(KMOD)/core $(KMOD)/kmod
	@for file in $(KMOD_FILES); do [ -L $(KMOD)/$$file ] || ln -s $(CURDIR)/$$file $(KMOD)/$$file; done
	@$(MAKE) --no-print-directory -C $(KDIR) M=$(abspath $(KMOD)) WISP_VERSION=$(VERSION) \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules

kernel-headers:
	@test -e $(KDIR)/include/generated/utsrelease.h || { echo "'$(KDIR)' has no kernel headers:" \
		"install linux-headers-$$(uname -r), or name their folder with KDIR=" >&2; exit 1; }

# The module's source, as DKMS wants it. `dkms install wisp/VERSION` then builds it.
DKMS_FOLDER = $(DESTDIR)/usr/src/wisp-$(VERSION)

install-dkms:
	install -d $(DKMS_FOLDER)
	cp --parents $(filter-out %.mk,$(KMOD_FILES)) $(DKMS_FOLDER)
	sed 's/@VERSION@/$(VERSION)/' dist/dkms.conf >$(DKMS_FOLDER)/dkms.conf

uninstall-dkms:
	$(if $(DESTDIR),,! dkms status wisp/$(VERSION) 2>/dev/null | grep -q . || dkms remove --all wisp/$(VERSION))
	rm -rf $(DKMS_FOLDER)

.PHONY: kmod kernel-headers install-dkms uninstall-dkms
