# An entry for each of the detector's classes, under the id of its first member. All share one classifier.
# A box is dropped if its best probability is under 'threshold', or if its best label maps to -1.
0:
  model: classifier.onnx
  threshold: 0.1
  class_mapping: {bus_stop: bus_stop, do_not_enter: do_not_enter, do_not_stop: do_not_stop, do_not_turn_l: do_not_turn_l,
    do_not_turn_r: do_not_turn_r, do_not_u_turn: do_not_u_turn, enter_left_lane: enter_left_lane, left_right_lane: left_right_lane,
    no_parking: no_parking, parking: parking, ped_crossing: ped_crossing, ped_zebra_cross: ped_zebra_cross, railway_crossing: railway_crossing,
    stop: stop, t_intersection_l: t_intersection_l, traffic_light: traffic_light, u_turn: u_turn, warning: warning}
