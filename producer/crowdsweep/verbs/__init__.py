"""A file for each command, under the command's name."""
