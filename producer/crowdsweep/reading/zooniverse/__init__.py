"""From a Zooniverse export to tables of marks, in the two passes of `extraction`.

The first reads `classifications` into the `spool`, and counts them in the `inventory`. The second takes the
`selection` of them, and writes it as `mark_rows`.
"""
