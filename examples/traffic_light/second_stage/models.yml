# Only traffic lights go to the plugin; the detector's other classes pass through.
traffic light:
  plugin: traffic-light
  threshold: 0.5
  unsure: keep  # with no lamp clearly lit, the box stays a "traffic light"
