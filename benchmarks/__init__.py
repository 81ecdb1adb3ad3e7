"""Speed and memory, as ratios taken side by side in one run. docs/performance.md has the method."""
