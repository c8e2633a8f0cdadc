"""What pages, exports and commands ask of a database: the present state, the past, nodes and alarms."""
