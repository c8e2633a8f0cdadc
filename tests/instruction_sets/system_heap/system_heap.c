// Stands in for the ESP32's system heap, from which MicroPython's own collector then grows the Python heap.
// SYSTEM_HEAP lists the free bytes of each region, as in "110000 30000". Only sizes are modelled.
#include <stdlib.h>
#include "py/runtime.h"

static size_t regions[8];

__attribute__((constructor)) static void read_regions(void) {
    char *text = getenv("SYSTEM_HEAP");
    for (int i = 0; text && i < 8; i++) regions[i] = strtoul(text, &text, 10);
}

// ESP-IDF's allocator rounds a block down to one of 32 sizes between two powers of two.
static size_t largest_block(size_t size) {
    size_t step = 1;
    while (size / step >= 64) step *= 2;
    return size / step * step;
}

size_t gc_get_max_new_split(void) {
    size_t largest = 0;
    for (int i = 0; i < 8; i++) largest = MAX(largest, largest_block(regions[i]));
    return largest;
}

void *system_alloc(size_t size) {
    for (int i = 0; i < 8; i++) {
        if (size <= largest_block(regions[i])) {
            size_t *block = malloc(size + 16);
            block[0] = i, block[1] = size, regions[i] -= size;
            return block + 4;
        }
    }
    return NULL;
}

void system_free(void *area) {
    size_t *block = (size_t *)area - 4;
    regions[block[0]] += block[1];
    free(block);
}

static mp_obj_t idf_heap_info(mp_obj_t capabilities) {
    mp_obj_t list = mp_obj_new_list(0, NULL);
    for (int i = 0; i < 8; i++) {
        mp_obj_t free_bytes = MP_OBJ_NEW_SMALL_INT(regions[i]);
        mp_obj_t row[] = { free_bytes, free_bytes, MP_OBJ_NEW_SMALL_INT(largest_block(regions[i])), free_bytes };
        mp_obj_list_append(list, mp_obj_new_tuple(4, row));
    }
    return list;
}
static MP_DEFINE_CONST_FUN_OBJ_1(idf_heap_info_obj, idf_heap_info);

static const mp_rom_map_elem_t esp32_table[] = {
    { MP_ROM_QSTR(MP_QSTR_idf_heap_info), MP_ROM_PTR(&idf_heap_info_obj) },
    { MP_ROM_QSTR(MP_QSTR_HEAP_DATA), MP_ROM_INT(4) },
};
static MP_DEFINE_CONST_DICT(esp32_globals, esp32_table);
const mp_obj_module_t esp32_module = { .base = { &mp_type_module }, .globals = (mp_obj_dict_t *)&esp32_globals };
MP_REGISTER_MODULE(MP_QSTR_esp32, esp32_module);
