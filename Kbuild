# SPDX-License-Identifier: MIT OR GPL-2.0
# wisp.ko, for the kernel's own build system. `make kmod` and DKMS both come here.

# The subsystems that get direct probes. Any other tracepoint takes the bridge.
subsystems := sched irq timer workqueue block net napi tcp udp sock skb kmem signal task filemap

obj-m  := wisp.o
wisp-y := core/fetch.o core/recipe.o \
	  $(addprefix kmod/,binding.o bridge.o channel.o count.o device.o direct.o emit.o exec.o fact.o \
			    follow.o kprobe.o memory.o rings.o scratch.o site.o syscall.o track.o \
			    watch.o) \
	  $(subsystems:%=direct_%.o)

ccflags-y := -I$(src) -Wno-declaration-after-statement
# For kmod/compat.h, since no macro tells this.
ccflags-y += $(shell grep -qs srcu_fast $(srctree)/include/linux/tracepoint.h && \
		     echo -DWISP_TRACEPOINTS_UNDER_SRCU)
# A probe must not be traced itself, and it does without canaries and cleared locals for speed.
ccflags-remove-y := $(CC_FLAGS_FTRACE)
hot := -fno-stack-protector $(call cc-option,-ftrivial-auto-var-init=uninitialized)

CFLAGS_kmod/device.o := -DWISP_VERSION='"$(WISP_VERSION)"'
CFLAGS_kmod/direct.o := -DWISP_SUBSYSTEMS='$(foreach name,$(subsystems),EACH($(name)))'
$(foreach name,core/fetch kmod/emit kmod/memory kmod/syscall,$(eval CFLAGS_$(name).o := $(hot)))
$(foreach name,$(subsystems),$(eval CFLAGS_direct_$(name).o := $(hot) -Wno-unused-function))

quiet_cmd_direct = GEN     $@
      cmd_direct = NM=$(NM) OBJDUMP=$(OBJDUMP) $(CONFIG_SHELL) $< $* $@ $(objtree)/Module.symvers \
		   $(CC) $(c_flags)

$(subsystems:%=$(obj)/direct_%.c): $(obj)/direct_%.c: $(src)/kmod/generate-direct $(src)/kmod/direct_probes.h
	$(call cmd,direct)

clean-files := $(subsystems:%=direct_%.c)
