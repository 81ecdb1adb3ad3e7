"""The science that producer and worker share. Internal: programs import `crowdsweep`."""

__version__ = "1.2.0"
