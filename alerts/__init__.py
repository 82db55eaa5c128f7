"""Rules, incidents, messages and channels."""
