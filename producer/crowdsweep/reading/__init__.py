"""From users' files to a study."""
