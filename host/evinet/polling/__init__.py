"""Nodes on a computer: the firmware's own code reads many monitors in one process, with no board."""
