"""Connectors for the review APIs of app and game stores."""
