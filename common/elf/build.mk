LIBRARIES      += libdw
BUILD_PACKAGES += libdw-dev

ifeq ($(MACHINE),x86_64)
BUILD_PACKAGES += libzydis-dev
LINK           += -lZydis # which has no pkg-config file
endif
