"""Three 32-bit MicroPythons, each built once into the user's cache: for RISC-V, for Xtensa, and for unix.

`.ci/install-tools` installs the compilers and QEMU, and fetches MicroPython's source. To build all three:

    python -m tests.instruction_sets.builds
"""

import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import mpy_cross
import pytest
from platformdirs import user_cache_path

from tests.support.needs import missing

HERE = Path(__file__).parent
CACHE = user_cache_path("evinet")
SOURCE = Path(os.environ.get("EVINET_MICROPYTHON_SOURCE", CACHE / "micropython-source"))
_ADVICE = "on Debian, .ci/install-tools installs it"


class InstructionSet(NamedTuple):
    compiler: str
    emulator: str  # the command, up to the program's path


# By mpy-cross's names. With -icount, the RISC-V core's counter advances by one for each instruction.
INSTRUCTION_SETS = {
    "rv32imc": InstructionSet(
        compiler="riscv64-unknown-elf-gcc",
        emulator="qemu-system-riscv32 -M virt -bios none -display none -serial none -monitor none -nic none"
        " -semihosting -icount shift=0 -kernel",
    ),
    "xtensawin": InstructionSet(compiler="xtensa-lx106-elf-gcc", emulator="qemu-xtensa -cpu de233_fpu"),
}


def emulated_port(arch):
    """The command that runs `run.py`, from the current folder, on an emulated core."""
    compiler, emulator = INSTRUCTION_SETS[arch]
    _require("make", compiler, emulator.split()[0])
    options = [f"TOP={SOURCE}", f"ARCH={arch}"]
    return [
        *emulator.split(),
        _build(arch, HERE / "port", options, "micropython.elf", (HERE / "port").iterdir()),
    ]


def unix_port():
    """The path of the unix port, with 32-bit words and single floats. It has no TLS.

    Its heap grows as an ESP32's does, into the regions that SYSTEM_HEAP lists: see system_heap/.
    """
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("the 32-bit unix port is x86 code for Linux")
    _require("make", "gcc")
    libc = subprocess.run(["gcc", "-m32", "-print-file-name=libgcc.a"], capture_output=True, text=True).stdout
    if "/32/" not in libc:
        missing(f"gcc cannot build 32-bit programs without gcc-multilib; {_ADVICE}")
    options = [
        "CC=gcc -m32",
        "CFLAGS_EXTRA=-msse2 -mfpmath=sse -DMICROPY_FLOAT_IMPL=MICROPY_FLOAT_IMPL_FLOAT -Wno-error",
        f"USER_C_MODULES={HERE}",
        f"CFLAGS_USERMOD=-include {HERE / 'system_heap' / 'system_heap.h'}",
        # These need libraries that Debian's copy of the source leaves out.
        *("MICROPY_PY_SSL=0", "MICROPY_PY_FFI=0", "MICROPY_PY_BTREE=0"),
        f"MPY_LIB_DIR={SOURCE}",
        f"MICROPY_MPYCROSS={Path(mpy_cross.__file__).with_name('mpy-cross')}",
        f"FROZEN_MANIFEST={HERE / 'manifest.py'}",
    ]
    recipe = [HERE / "manifest.py", *(HERE / "system_heap").iterdir()]
    return _build("unix32", SOURCE / "ports" / "unix", options, "micropython", recipe)


def _require(*programs):
    for name in programs:
        if not shutil.which(name):
            missing(f"{name} is not on PATH; {_ADVICE}")
    if not (SOURCE / "py" / "mpconfig.h").exists():
        missing(f"MicroPython's source is not in {SOURCE}; {_ADVICE}")


def _build(name, folder, options, product, recipe):
    """Run make in `folder`, unless the cache has what the same source and recipe files gave before."""
    import fcntl

    # Paths are left out, so that all checkouts share a build.
    digest = hashlib.sha256(" ".join(option for option in options if "/" not in option).encode())
    for file in [SOURCE / "py" / "mpconfig.h", *sorted(recipe)]:
        digest.update(file.read_bytes())
    built = CACHE / "builds" / f"micropython-{name}-{digest.hexdigest()[:12]}"
    built.parent.mkdir(parents=True, exist_ok=True)
    with (built.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in parallel
        if not built.exists():
            with tempfile.TemporaryDirectory(dir=built.parent) as work:
                command = ["make", f"-j{os.cpu_count()}", f"BUILD={work}", *options]
                made = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                assert made.returncode == 0, made.stderr
                Path(work, product).rename(built)
    return built


if __name__ == "__main__":
    for arch in INSTRUCTION_SETS:
        print(emulated_port(arch)[-1])
    print(unix_port())
