"""Each option, declared once: in groups that verbs share, and in a module for each verb."""
