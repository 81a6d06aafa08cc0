$(BUILD)/obj/consumerd/uprobe/engine.o: $(BUILD)/generated/consumerd/uprobe/hit.bpf.h
