"""Writing models as ONNX or TFLite. A file takes its name only once it has passed its check."""
