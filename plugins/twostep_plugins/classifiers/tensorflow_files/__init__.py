"""Readers of TensorFlow's model files. Each gives a function to call and the tensor that it takes."""
