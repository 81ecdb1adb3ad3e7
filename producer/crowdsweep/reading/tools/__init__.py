"""What labelling tools write.

`exports` recognises a file, and hands it to that tool's adapter, which gives looks and `drawings`. `identity` settles
who is one person and what is one image or object, and `tabulating` makes a table of the result.
"""
