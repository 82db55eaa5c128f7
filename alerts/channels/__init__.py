"""Channels: the ways a notice reaches people."""
