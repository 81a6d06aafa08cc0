TEST_PACKAGES  += iproute2 util-linux openssl faketime zstd e2fsprogs
BENCH_PACKAGES += iproute2 util-linux
