nc: 18
names: [bus_stop, do_not_enter, do_not_stop, do_not_turn_l, do_not_turn_r, do_not_u_turn, enter_left_lane, left_right_lane,
  no_parking, parking, ped_crossing, ped_zebra_cross, railway_crossing, stop, t_intersection_l, traffic_light, u_turn,
  warning]
merged_names: [sign]
mapping: {sign: 0}
groups:
  sign: [bus_stop, do_not_enter, do_not_stop, do_not_turn_l, do_not_turn_r, do_not_u_turn, enter_left_lane, left_right_lane,
    no_parking, parking, ped_crossing, ped_zebra_cross, railway_crossing, stop, t_intersection_l, traffic_light,
    u_turn, warning]
