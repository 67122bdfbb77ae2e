# Entries run in this order. Put the model files beside this one.

# Every box that the detector is not sure of: is it an object at all?
id:
  model: background_filter.tflite
  class_mapping: {0: -1, 1: id}
  skip_above: 0.9

Car/Taxi:
  model: car_taxi.tflite
  class_mapping: {0: Car, 1: Taxi}
  threshold: 0.6
  unsure: keep  # under the threshold, report "Car/Taxi"

Backpack/Handbag:
  model: bags.tflite
  class_mapping: {0: Backpack, 1: Handbag}
  crop: {mode: pad, margin: 0.1}
  min_size: 12
