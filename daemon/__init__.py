"""The service: config, sources, store, poll cycle, training, web and command line."""
