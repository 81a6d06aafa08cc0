TEST_PACKAGES += lttng-tools liblttng-ust-dev g++ clang
