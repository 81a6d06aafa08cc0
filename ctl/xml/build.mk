LIBRARIES      += libxml-2.0
BUILD_PACKAGES += libxml2-dev
