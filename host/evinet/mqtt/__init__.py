"""The embedded broker, and the host's client for any broker."""
