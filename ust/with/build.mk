# What the helpers need beyond their own file; ust/build.mk links them.
with_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addprefix ust/with/,$1)))

$(BUILD)/lib/wisp/with-functions.so $(BUILD)/lib/wisp/with-locks.so: \
	$(call with_objects,linker/lookup.c loaded/mappings.c)
$(BUILD)/lib/wisp/with-malloc.so: $(call with_objects,linker/*.c memory/*.c)
