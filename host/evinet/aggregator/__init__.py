"""Taking in the nodes' reports: verify, diagnose, alarm, commit, acknowledge."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())
