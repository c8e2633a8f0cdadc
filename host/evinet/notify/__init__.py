"""The ways out: alarm events wait in the database until they are delivered."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())
