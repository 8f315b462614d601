"""The error for data or settings on which no model can be trained."""


class TrainingError(ValueError):
    """Training cannot start or has failed. The message says why."""
