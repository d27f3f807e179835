"""One module per group of routes, each with a `router` that `genscore_api.app` includes."""
