TEST_PACKAGES += musl-tools libfaketime gdb util-linux mount
