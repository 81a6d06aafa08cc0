TEST_PACKAGES += musl-tools libfaketime gdb util-linux mount
TEST_PACKAGES += php-cli openjdk-17-jdk-headless nodejs golang-go rustc redis-server
