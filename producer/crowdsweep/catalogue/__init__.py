"""From one setting to the objects of every image, with all that is said of them."""
