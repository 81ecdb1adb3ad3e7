"""Speed and memory, as ratios taken side by side in one run. docs/reference/performance.md has the method."""
