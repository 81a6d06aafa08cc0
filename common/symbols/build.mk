LIBRARIES      += libdw
BUILD_PACKAGES += libdw-dev libzydis-dev
LINK           += -lZydis # which has no pkg-config file
