"""From rows to block counts: runs on a tape, then windows, then steps."""
