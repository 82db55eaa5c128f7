"""The config file: its keys, how it is read, and which instruments it covers."""
