$(BUILD)/obj/consumerd/source/kernel/perf/peek.o: $(BUILD)/generated/bpf/peek.bpf.h
$(BUILD)/obj/consumerd/source/kernel/perf/ids.o: $(BUILD)/generated/bpf/ids.bpf.h
