"""The scoring stage: drains the queue of pending reviews."""
