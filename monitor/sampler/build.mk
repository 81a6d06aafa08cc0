LIBRARIES      += libmnl
BUILD_PACKAGES += libmnl-dev
