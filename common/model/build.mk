# For EMBED() in codec.h.
COMPILE += -fms-extensions -Wno-microsoft-anon-tag
