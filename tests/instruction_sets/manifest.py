# The Python code that is frozen into the 32-bit unix port. As on a board, asyncio then takes no heap.
include("$(MPY_DIR)/extmod/asyncio")  # noqa: F821
