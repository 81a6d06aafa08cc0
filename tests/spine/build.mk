TEST_PACKAGES += python3-bt2 g++ clang lld gdb strace valgrind binutils util-linux mount
TEST_PACKAGES += libc6-i386
