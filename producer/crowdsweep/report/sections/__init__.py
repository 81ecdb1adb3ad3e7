"""What each section's template, of the same name, is given. None leaves the section out."""
