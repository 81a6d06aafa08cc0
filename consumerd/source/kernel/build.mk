$(BUILD)/obj/consumerd/source/kernel/perf/syscall_bpf.o: $(BUILD)/generated/bpf/syscall.bpf.h
$(BUILD)/obj/consumerd/source/kernel/perf/pidns_bpf.o: $(BUILD)/generated/bpf/pidns.bpf.h
