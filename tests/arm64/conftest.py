from kernel.conftest import either, guest, module, perf  # noqa: F401
