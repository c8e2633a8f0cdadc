# The smallest MicroPython that can run a board's files under QEMU. ../builds.py runs this:
# make TOP=MICROPYTHON_SOURCE ARCH=rv32imc|xtensawin BUILD=FOLDER
include $(TOP)/py/mkenv.mk
include $(TOP)/py/py.mk
.DEFAULT_GOAL = $(BUILD)/micropython.elf
HEAP ?= 262144
ifeq ($(ARCH),rv32imc)
CROSS_COMPILE = riscv64-unknown-elf-
CFLAGS = --specs=picolibc.specs -march=rv32imac -mabi=ilp32
LINK = --oslib=semihost --crt0=semihost -Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=0x200000 \
    -Wl,--defsym=__ram=0x80200000,--defsym=__ram_size=0x200000,--defsym=__stack_size=0x10000
else
CROSS_COMPILE = xtensa-lx106-elf-
CFLAGS = --specs=/usr/lib/xtensa-lx106-elf/picolibc.specs -mlongcalls -mtext-section-literals
LINK = -nostartfiles -Wl,-N,-Ttext=0x400000,-e,_start -T $(CURDIR)/flat.ld
OBJ = $(BUILD)/window.o
$(BUILD)/py/persistentcode.o: CFLAGS += -Dmp_fun_table=windowed_table
endif
CFLAGS += -O2 -DNDEBUG -DHEAP=$(HEAP) -I. -I$(TOP) -I$(BUILD) -ffunction-sections
SRC_C = main.c extmod/modjson.c extmod/modbinascii.c extmod/moddeflate.c extmod/modhashlib.c extmod/modtime.c \
    shared/runtime/gchelper_generic.c
SRC_QSTR += $(SRC_C)
OBJ += $(PY_CORE_O) $(addprefix $(BUILD)/, $(SRC_C:.c=.o))
$(BUILD)/micropython.elf: $(OBJ)
	$(CC) $(CFLAGS) $(LINK) -Wl,--gc-sections -o $@ $^ -lm
include $(TOP)/py/mkrules.mk
