"""The training stage: trains, evaluates and gates candidate models."""
