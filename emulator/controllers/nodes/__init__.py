"""The node lifecycle: noticing silent nodes, tainting them, and evicting their pods."""
