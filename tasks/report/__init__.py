"""The report: what changed in each product, and where. Alerts and the digest share it."""
