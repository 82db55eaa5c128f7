"""The command line. Verbs import what they need when called, so that the light ones start fast."""
