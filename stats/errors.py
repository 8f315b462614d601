"""The error for a model or a fit that gives no trustworthy number."""


class StatsError(ValueError):
    """No number can be given. The message says why."""
