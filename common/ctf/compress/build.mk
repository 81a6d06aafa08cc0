LIBRARIES      += libzstd
BUILD_PACKAGES += libzstd-dev
