LIBRARIES      += jansson libelf
BUILD_PACKAGES += libjansson-dev libelf-dev

$(COMMON): $(call objects,common core)
	$(archive)
