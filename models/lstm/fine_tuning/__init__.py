"""Fine-tunes the cascade on a user's labels, and keeps what it knew."""
