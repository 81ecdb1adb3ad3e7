"""The science that producer and worker share. Internal: programs import `crowdsweep`."""

__version__ = "2.0.0"
