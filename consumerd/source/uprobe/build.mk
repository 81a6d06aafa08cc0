$(BUILD)/obj/consumerd/source/uprobe/engine.o: $(BUILD)/generated/bpf/hit.bpf.h

# For programs whose functions the tests probe.
TEST_PACKAGES += golang-go rustc libpython3-dev
