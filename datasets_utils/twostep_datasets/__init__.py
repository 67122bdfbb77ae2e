"""Tools that prepare datasets."""
