from kernel.conftest import at_the_hit, bpf, every, guest, module, perf  # noqa: F401
