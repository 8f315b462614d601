"""The error for a model or a fit that gives no trustworthy number."""


class StatsError(ValueError):
    """No number can be given. The message says why."""


class ImproperError(StatsError):
    """The likelihood does not vanish for a large signal, so a flat prior gives no limit."""
