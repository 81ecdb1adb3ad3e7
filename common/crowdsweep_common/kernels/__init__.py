"""What all compiled code shares: the compiler's settings, its cache, and the search among marks."""
