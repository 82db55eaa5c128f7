"""The rules for an instrument on a slope, which is judged on its rate and on the loads that drive it."""
