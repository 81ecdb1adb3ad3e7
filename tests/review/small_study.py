"""A study small enough to work out by hand."""

import pandas as pd

# Three volunteers mark each object at -1, 0 and 1 from it, so the scale is 1 and a row reaches 2.
SETTING = {"min_samples": 3, "epsilon": 1.2, "engine": "sklearn"}


def crowd(*objects, lone=(), label="gull"):
    marks = [("a", x + user - 1, 0, f"u{user}", label) for x in objects for user in range(3)]
    marks += [("a", x, 0, "u0", label) for x in lone]
    return pd.DataFrame([*marks, ("b", None, None, "u0", None)], columns=["file_rad", "x", "y", "user", "class"])
