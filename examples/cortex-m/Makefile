# `make qemu` judges the kernels on an emulated Cortex-M3, and needs Debian's gcc-arm-none-eabi and qemu-system-arm.
# `make host` does the same on this machine. In a project of your own, `opgold sdk c --out DIR` copies the header out.
SDK ?= ../../oracle/sdk/c
OPGOLD ?= opgold
CFLAGS ?= -std=c99 -Os -Wall -Wextra -pedantic
SOURCES := main.c kernels.c kernels.h build/goldens.h $(SDK)/opgold_core.h

.PHONY: qemu host
qemu: build/firmware.elf
	qemu-system-arm -machine mps2-an385 -display none -serial none -monitor none -kernel $< \
	    -chardev stdio,id=console -semihosting-config enable=on,target=native,chardev=console </dev/null

host: build/host
	$<

build/goldens.h: supports.yaml
	$(OPGOLD) golden write op matmul quantize --supports $< --max-bytes 1000000 --out build/goldens --c-arrays $@

# libgcc has the floating-point arithmetic, which this processor lacks.
build/firmware.elf: $(SOURCES) board.c board.ld
	arm-none-eabi-gcc $(CFLAGS) -mcpu=cortex-m3 -mthumb -ffreestanding -nostdlib -I$(SDK) -Ibuild -T board.ld \
	    -o $@ $(filter %.c,$^) -lgcc

build/host: $(SOURCES) host.c
	$(CC) $(CFLAGS) -I$(SDK) -Ibuild -o $@ $(filter %.c,$^)
