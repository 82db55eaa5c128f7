"""Rules: pure functions from a stretch of readings to a level at each one."""
