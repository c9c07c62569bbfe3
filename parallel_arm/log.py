"""The package's logger, which is silent until a program gives it a handler."""

import logging

log = logging.getLogger("parallel_arm")
log.addHandler(logging.NullHandler())
