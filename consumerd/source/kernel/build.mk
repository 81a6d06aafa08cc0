$(BUILD)/obj/consumerd/source/kernel/bpf/programs.o: $(BUILD)/generated/bpf/events.bpf.h
