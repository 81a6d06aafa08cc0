LIBRARIES      += libssl libcrypto
BUILD_PACKAGES += libssl-dev
