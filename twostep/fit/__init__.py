"""`twostep fit`: from a labelled dataset to both stages and a report, within a time budget."""
