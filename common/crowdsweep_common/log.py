"""The one logger. The command line prints its notes and warnings; a program may configure it by its name."""

import logging

log = logging.getLogger("crowdsweep")
