# What booting a guest and building the module for it take.
GUEST_PACKAGES := qemu-system-x86 busybox-static kmod util-linux binutils libelf1 xz-utils
TEST_PACKAGES  += $(GUEST_PACKAGES)
BENCH_PACKAGES += $(GUEST_PACKAGES)
