"""Images, boxes, crops, datasets and files: no models and no state."""
