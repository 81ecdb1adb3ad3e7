"""Names and spans that producer and worker share."""

QUEUE = "crowdsweep"
# Between QUEUE and the rest of a lane's name, in which it never occurs.
SEPARATOR = ":"
# How often a worker looks for new sweeps, and how long it waits at the lanes that it knows.
LOOK_SECONDS = 0.2
# Holds the id of the process that started a worker, which the worker does not outlive.
SUPERVISOR_VARIABLE = "CROWDSWEEP_SUPERVISOR"
# Long enough for a detached sweep to outlast a long weekend.
KEEP_SECONDS = 7 * 24 * 3600
