LIBRARIES      += jansson
BUILD_PACKAGES += libjansson-dev

$(COMMON): $(call objects,common core)
	$(archive)
