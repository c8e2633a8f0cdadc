"""The chips that a node runs on, and what their pins can do, after ESP-IDF's GPIO tables."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Self

from evinet.errors import EvinetError


class Use(Enum):
    INPUT = "an input"
    OUTPUT = "an output"
    ANALOG = "an analog input"


@dataclass(frozen=True)
class Chip:
    name: str
    arch: str  # mpy-cross's name for its instruction set
    image_id: int  # in the header of a boot image
    image_offset: int
    gpio: frozenset[int]
    flash: frozenset[int]
    console: frozenset[int]  # UART0 and USB
    boot: frozenset[int]  # strapping pins that stop the chip from starting when held at the wrong level
    adc1: frozenset[int]
    adc2: frozenset[int]
    adc_mv: tuple[int, int]  # where the converter is linear, at 11 dB
    input_only: frozenset[int] = frozenset()
    psram_variant: str = ""  # MicroPython's name for the image that this chip needs to use some PSRAM
    psram: frozenset[int] = frozenset()  # the pins which that image takes
    uses_psram_image: bool = field(default=False, compare=False)

    def with_psram_image(self) -> Self:
        return replace(self, uses_psram_image=bool(self.psram_variant))

    @property
    def title(self) -> str:
        return f"ESP32-{self.name[5:].upper()}".rstrip("-")

    def pins(self, use: Use) -> list[int]:
        return [pin for pin in sorted(self.gpio) if not self._objection(pin, use)]

    def check_pin(self, pin: int, use: Use) -> None:
        if objection := self._objection(pin, use):
            usable = ", ".join(map(str, self.pins(use)))
            raise EvinetError(
                f"GPIO {pin} {objection}; for {use.value} on the {self.title} use one of {usable}"
            )

    def _objection(self, pin: int, use: Use) -> str | None:
        objections = (
            (pin not in self.gpio, "does not exist"),
            (pin in self.flash, "is wired to the flash memory"),
            (pin in self.psram and self.uses_psram_image, "is taken by the PSRAM"),
            (pin in self.console, "carries the serial console"),
            (use is Use.ANALOG and pin in self.adc2, "belongs to ADC2, which fails while Wi-Fi is on"),
            (use is Use.ANALOG and pin not in self.adc1, "has no analog converter"),
            (pin in self.boot, "is read at reset, and a sensor on it can stop the board from starting"),
            (use is Use.OUTPUT and pin in self.input_only, "is an input only"),
        )
        return next((text for applies, text in objections if applies), None)


def _pins(*parts: int | tuple[int, int]) -> frozenset[int]:
    """Single pins, and ranges with both ends included."""
    ranges: Iterable[tuple[int, int]] = ((part, part) if isinstance(part, int) else part for part in parts)
    return frozenset(pin for first, last in ranges for pin in range(first, last + 1))


# fmt: off
CHIPS = {chip.name: chip for chip in (
    Chip("esp32", "xtensawin", image_id=0, image_offset=0x1000,
         gpio=_pins((0, 19), (21, 23), (25, 27), (32, 39)), input_only=_pins((34, 39)),
         flash=_pins((6, 11)), console=_pins(1, 3), boot=_pins(0, 2, 12),
         adc1=_pins((32, 39)), adc2=_pins(0, 2, 4, (12, 15), (25, 27)), adc_mv=(150, 2450),
         psram_variant="SPIRAM", psram=_pins(16, 17)),
    Chip("esp32s2", "xtensawin", image_id=2, image_offset=0x1000,
         gpio=_pins((0, 21), (26, 46)), input_only=_pins(46),
         flash=_pins((26, 32)), console=_pins(19, 20, 43, 44), boot=_pins(0, 45, 46),
         adc1=_pins((1, 10)), adc2=_pins((11, 20)), adc_mv=(0, 2500)),
    Chip("esp32s3", "xtensawin", image_id=9, image_offset=0,
         gpio=_pins((0, 21), (26, 48)),
         flash=_pins((26, 32)), console=_pins(19, 20, 43, 44), boot=_pins(0, 45, 46),
         adc1=_pins((1, 10)), adc2=_pins((11, 20)), adc_mv=(0, 2900),
         psram_variant="SPIRAM_OCT", psram=_pins((33, 37))),
    Chip("esp32c3", "rv32imc", image_id=5, image_offset=0,
         gpio=_pins((0, 21)),
         flash=_pins((11, 17)), console=_pins((18, 21)), boot=_pins(2, 8, 9),
         adc1=_pins((0, 4)), adc2=_pins(5), adc_mv=(0, 2500)),
    Chip("esp32c6", "rv32imc", image_id=13, image_offset=0,
         gpio=_pins((0, 30)),
         flash=_pins((24, 30)), console=_pins(12, 13, 16, 17), boot=_pins(8, 9),
         adc1=_pins((0, 6)), adc2=_pins(), adc_mv=(0, 3300)),
)}
# fmt: on


def chip_named(name: str) -> Chip:
    """Take `esp32c3`, `ESP32-C3` and the like."""
    try:
        return CHIPS[re.sub(r"[-_ ]", "", name.lower())]
    except KeyError:
        raise EvinetError(f"a node cannot run on {name!r}; the chips are {', '.join(CHIPS)}") from None
