"""The classifier trainer."""
