"""The models of everyday practice: HST, HSTT and the last value."""
