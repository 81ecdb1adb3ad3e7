"""The verbs' options."""
