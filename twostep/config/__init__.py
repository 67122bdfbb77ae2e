"""`classes.yml` and `models.yml`: their schemas, and what they mean for a given detector."""
