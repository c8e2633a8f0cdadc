"""A node's settings, as read from settings.json. `evinet flash` writes that file."""

from . import wire
from .spool import SEGMENT_BYTES
from .storage import check_version

MAX_SENSORS = 16  # one bit each in Health.failing_sensors
MAX_INTERVAL_S = 86400


class Settings:
    """Raises ValueError for an unknown version or key, or a value out of range."""

    def __init__(self, source: dict) -> None:
        rest = dict(source)

        def number(key: str, default: int, low: float, high: int) -> float:
            value = rest.pop(key, default)
            if not isinstance(value, (int, float)) or not low <= value <= high:
                raise ValueError("setting %s must be from %s to %s, not %r" % (key, low, high, value))
            return value

        def table(key: str, required: "tuple[str, ...]") -> "dict | None":
            value = rest.pop(key, None)
            if value is not None and not (isinstance(value, dict) and all(k in value for k in required)):
                raise ValueError("setting %s needs %s" % (key, " and ".join(required)))
            return value

        check_version("settings.json", rest.pop("version", None))
        self.site = wire.check_name(rest.pop("site", None), "site")
        self.asset = wire.check_name(rest.pop("asset", None), "asset")
        self.node = wire.check_name(rest.pop("node", None), "node")
        self.interval_ms = round(number("interval_s", 3600, 0.001, MAX_INTERVAL_S) * 1000)
        self.write_gap_ms = round(number("write_gap_s", 10, 0, 3600) * 1000)
        self.spool_bytes = int(number("spool_bytes", 524288, 2 * SEGMENT_BYTES, 1048576))
        self.written = int(number("written", 0, 0, 2**33))
        self.update_counter = int(number("update_counter", 0, 0, 2**32 - 1))
        self.wifi = table("wifi", ("ssid",))
        self.ethernet = table("ethernet", ("phy", "phy_addr", "pins"))
        self.static_ip = table("static_ip", ("address", "netmask", "gateway", "dns"))
        self.broker = table("broker", ("host", "port"))
        self.ntp_host: "str | None" = rest.pop("ntp_host", None)
        self.sensors: "list[dict]" = rest.pop("sensors", [])
        if not isinstance(self.sensors, list) or len(self.sensors) > MAX_SENSORS:
            raise ValueError("setting sensors must list at most %d sensors" % MAX_SENSORS)
        if rest:
            raise ValueError("unknown setting: " + ", ".join(sorted(rest)))

    def channels(self, features: "tuple[str, ...]") -> "tuple[str, ...]":
        """What the node sends: the model's features, then whatever else its sensors measure."""
        names = list(features)
        for entry in self.sensors:
            for name in entry["measures"]:
                if name not in names:
                    names.append(name)
        if len(names) > wire.MAX_VALUES or len("\n".join(names).encode()) > wire.MAX_CHANNEL_NAMES:
            raise ValueError(
                "a node has at most %d channels, whose names take at most %d bytes together"
                % (wire.MAX_VALUES, wire.MAX_CHANNEL_NAMES)
            )
        return tuple(names)
