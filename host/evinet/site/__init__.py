"""A site: its folder, its keys and logins, its register of assets, and its backups."""
