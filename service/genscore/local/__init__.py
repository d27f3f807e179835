"""Work on this machine. `calls` is what Python users call; the command line and the client share the rest."""
