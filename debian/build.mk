# dpkg builds in a copy, because it writes beside and above its source.
DEB_PACKAGES := build-essential debhelper dh-dkms
DEB_SOURCE    = $(BUILD)/deb/wisp-$(VERSION)

deb:
	$(call need,$(DEB_PACKAGES))
	@rm -rf $(BUILD)/deb && mkdir -p $(DEB_SOURCE)
	@cp -R $(filter-out build $(BUILD),$(wildcard *)) $(DEB_SOURCE)
	cd $(DEB_SOURCE) && MAKEFLAGS= dpkg-buildpackage --no-sign --build=binary
	@rm -rf $(DEB_SOURCE) && ls $(BUILD)/deb/*.deb

.PHONY: deb
