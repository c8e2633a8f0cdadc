"""The firmware as a board gets it: compiled for its instruction set, with the answers for its self-test."""

import json
import random
import struct
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import mpy_cross

import evinode
from evinet.boards.shrinking import shrink
from evinet.errors import EvinetError
from evinode.kernel import Kernel

SOURCE = Path(evinode.__file__).parent
LOADER = SOURCE / "loader.py"

# Bits 10 to 13 of sys.implementation._mpy index this, and the bits below are the version of the format.
_ARCHES = (None, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp", "xtensa",
           "xtensawin", "rv32imc", "rv64imc")  # fmt: skip
_MPY_VERSION = 6 | 3 << 8
_KNOWN_ANSWERS = 12


def native_arch(mpy: int) -> str | None:
    """The instruction set that a MicroPython reports, or None if it cannot run what we compile."""
    index = mpy >> 10 & 15
    return _ARCHES[index] if mpy & 0x3FF == _MPY_VERSION and index < len(_ARCHES) else None


def board_sources() -> dict[str, str]:
    """The shrunk source of each module that goes on a board, by its path there without the suffix."""
    names = [
        path.relative_to(SOURCE.parent).with_suffix("").as_posix()
        for path in sorted(SOURCE.rglob("*.py"))
        if path != LOADER and not path.stem.endswith("_host")
    ]
    sources = {
        name.removesuffix("/__init__").replace("/", "."): (SOURCE.parent / f"{name}.py").read_text("utf-8")
        for name in names
    }
    return dict(zip(names, shrink(sources).values(), strict=True))


def compile_firmware(arch: str, drivers: Mapping[str, Path]) -> dict[str, bytes]:
    """Return the package's .mpy files by their paths on a board. `drivers` are the user's, by module name."""
    files = {}
    with tempfile.TemporaryDirectory() as folder:
        # Line numbers, file names and assertions take heap. Only a user's driver keeps them.
        options = (f"-march={arch}", "-O3", "-s", "evinode")
        for name, source in board_sources().items():
            path = SOURCE.parent / f"{name}.py"
            files[f"{name}.mpy"] = _compile(path, source.encode(), options, Path(folder))
        for module, path in drivers.items():
            name = f"evinode/sensors/{module}"
            text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
            files[f"{name}.mpy"] = _compile(path, text, (f"-march={arch}", "-s", f"{name}.py"), Path(folder))
    return files


def _compile(path: Path, text: bytes, options: tuple[str, ...], folder: Path) -> bytes:
    source, compiled = folder / "source.py", folder / "compiled.mpy"
    source.write_bytes(text)
    arguments = (*options, "-o", compiled, source)
    compiler = mpy_cross.run(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    complaint = compiler.communicate()[0].decode(errors="replace").split()
    if compiler.returncode:
        where = complaint.index("line") if "line" in complaint else 0
        raise EvinetError(f"MicroPython cannot compile {path}: {' '.join(complaint[where:])}")
    return compiled.read_bytes()


def known_answers(tables: bytes) -> bytes:
    """selftest.json: readings of every size, some with gaps, and what the kernel makes of them here."""
    kernel, draw = Kernel(tables), random.Random(0)
    cases = []
    for case in range(_KNOWN_ANSWERS):
        for i in range(len(kernel.values)):
            odd = case % 3 == 2 and draw.random() < 0.5
            kernel.values[i] = (
                draw.choice((0.0, float("nan"))) if odd else 10 ** (draw.random() * 2 + case / 3 - 1)
            )
        kernel.step()
        cases.append(
            [struct.pack(f"<{len(kernel.values)}f", *kernel.values).hex(), [*kernel.masses], kernel.novelty]
        )
    return json.dumps({"version": 1, "cases": cases}, separators=(",", ":")).encode()
