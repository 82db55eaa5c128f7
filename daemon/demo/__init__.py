"""A simulated site to try crestwatch on."""
