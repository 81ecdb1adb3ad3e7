"""From files to a study. Each step uses the one before:

`formats`, `tools`   a file's content as `sheets` of rows
`tables`             the header among them; `opening` chooses the format, and `layout` the columns
`collection`         checks the `cells` of the rows, and makes the `mark_table`
`marks`              all that for one source, which may be one of the `folders`
`study`              two sources, and the `checks` between them

Before all that, `defaults` chooses the `options` that were left out.
"""
