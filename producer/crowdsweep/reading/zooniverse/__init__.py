"""From a Zooniverse export to tables of marks."""
