"""From a catalogue, and an expert's counts on a sample of its images, to a total with an interval."""
