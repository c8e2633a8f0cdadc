SRC_USERMOD_C += $(USERMOD_DIR)/system_heap.c
