"""How fast a slope moves, whether it is speeding up, and when that would end in failure."""
