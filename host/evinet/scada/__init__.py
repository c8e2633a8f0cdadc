"""The assets' state for a control room, as read-only Modbus registers."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())
