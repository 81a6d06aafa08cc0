TEST_PACKAGES  += sysstat procps iproute2
BENCH_PACKAGES += sysstat
BENCH_TARGETS  += $(BUILD)/tests/programs/fault
