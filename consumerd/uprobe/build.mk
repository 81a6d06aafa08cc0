$(BUILD)/obj/consumerd/uprobe/engine.o: $(BUILD)/generated/consumerd/uprobe/hit.bpf.h

# For programs whose functions the tests probe.
TEST_PACKAGES += golang-go rustc libpython3-dev
