// Turns on the ESP32 port's way of growing the heap. With SYSTEM_HEAP unset there is nothing to grow into.
#define MICROPY_GC_SPLIT_HEAP 1
#define MICROPY_GC_SPLIT_HEAP_AUTO 1
#define MP_PLAT_ALLOC_HEAP system_alloc
#define MP_PLAT_FREE_HEAP system_free
void *system_alloc(__SIZE_TYPE__ size);
void system_free(void *area);
