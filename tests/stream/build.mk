TEST_PACKAGES  += iproute2 util-linux openssl faketime zstd
BENCH_PACKAGES += iproute2 util-linux
