"""Playing a scenario into a user's own site, through stand-in monitors, and taking it out again."""
