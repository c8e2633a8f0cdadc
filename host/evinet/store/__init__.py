"""The database: its tables, their migrations, and all SQL."""
