"""Training and exporting both stages. Everything here needs the `train` extra."""
