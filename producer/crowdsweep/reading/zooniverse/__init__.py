"""From a Zooniverse export to tables of marks. Start with `extract`, which makes two passes.

The first reads the `classifications` and their `drawings` into a `spool` on disk, and counts them in an `inventory`.
The second takes a `selection` of them, and writes the `output`.
"""
