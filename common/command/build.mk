LIBRARIES      += popt
BUILD_PACKAGES += libpopt-dev
