"""The science that producer and worker share. Internal: programs import `crowdsweep`."""

__version__ = "1.0.0"

# Raised whenever a change alters any score, so that old and new results are never mixed.
SCORING_VERSION = 1
