"""Incidents: pure functions from an incident, evidence and the time to the next state."""
