"""Scoring a pipeline on a labelled dataset."""
