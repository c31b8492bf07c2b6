"""The text path that training and scoring share."""
