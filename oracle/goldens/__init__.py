"""Golden folders: stored cases with their intervals, and the answers to them. docs/goldens.md fixes the formats."""
