TEST_PACKAGES += lttng-tools liblttng-ust-dev libxml2-utils
