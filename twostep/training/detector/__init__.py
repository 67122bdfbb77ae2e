"""The detector trainer."""
