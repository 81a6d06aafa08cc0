$(BUILD)/obj/consumerd/source/uprobe/program.o: $(BUILD)/generated/bpf/uprobe.bpf.h \
	$(BUILD)/generated/bpf/uprobe_sleepable.bpf.h

# For programs whose functions the tests probe.
TEST_PACKAGES += golang-go rustc libpython3-dev
