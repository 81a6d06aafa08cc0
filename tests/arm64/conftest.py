from kernel.conftest import bpf, every, guest, module, perf  # noqa: F401
