"""Starts main.py as an ESP32 would, on the 32-bit unix port, so that the compiled board-only code runs.

Copy it into a board's folder. The stand-ins take the arguments that the ESP32 port's source does, and print
what they are told. A first boot is a power-on. With the file `starved`, the first boot cannot start Wi-Fi.
"""

import os
import sys

import esp32


def say_system_heap(when):
    print(f"system heap {when}:", sum([region[1] for region in esp32.idf_heap_info(esp32.HEAP_DATA)]))


class System:
    platform = "esp32"

    def __getattr__(self, name):
        return getattr(sys, name)


class Machine:
    PWRON_RESET, HARD_RESET, WDT_RESET, DEEPSLEEP_RESET, SOFT_RESET = range(1, 6)

    class Pin:
        IN, OUT = 1, 3

        def __init__(self, number):
            self.number = number

    class WDT:
        def __init__(self, *, timeout):
            pass

        def feed(self):
            pass

    class RTC:
        def datetime(self, fields):
            assert len(fields) == 8

    class SPI:
        def __init__(self, number, *, sck, mosi, miso):
            pass

    def reset_cause(self):
        return self.HARD_RESET if "was_reset" in os.listdir() else self.PWRON_RESET

    def reset(self):
        say_system_heap("at the reset")
        open("was_reset", "w").close()
        sys.exit(75)


class Interface:
    made = on = joined = False

    def __init__(self):
        if Interface.made:
            print("panic: the interface was made twice")
            sys.exit(1)
        Interface.made = True
        say_system_heap("before the network")
        if "starved" in os.listdir() and "was_reset" not in os.listdir():
            raise OSError("WiFi Out of Memory")

    def active(self, on):
        self.on = on

    def ifconfig(self, addresses):
        if addresses[3] == "0.0.0.0":
            raise RuntimeError("Wifi Unknown Error 0x5001")
        print("address set:", addresses[0])

    def isconnected(self):
        return self.on and self.joined


class Network:
    PHY_LAN8720, PHY_W5500 = 1, 102

    class WLAN(Interface):
        IF_STA = 0

        def __init__(self, number):
            super().__init__()

        def disconnect(self):
            self.joined = False

        def connect(self, ssid, key):
            self.joined = True

        def status(self, what=None):
            return -67 if what == "rssi" else 1010

    class LAN(Interface):
        joined = True

        def __init__(self, *, phy_type, phy_addr, ref_clk_mode=-1, spi=None, **pins):
            super().__init__()
            assert set(pins) <= {"mdc", "mdio", "reset", "power", "cs", "int", "ref_clk"}


sys.modules.update(sys=System(), machine=Machine(), network=Network())
main = __import__("main")
main._GRACE_S = 0
if "starved" in os.listdir():
    __import__("evinode.runtime")  # first, as it grows the heap
    sys.modules["evinode.link"].jitter = lambda *_: 10
main.main()
