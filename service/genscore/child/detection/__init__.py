"""An object detector: its layout, how it is fed and run, and how its boxes meet the objects."""
