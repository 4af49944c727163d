"""Errors whose message is written for the user. The command line prints them without a traceback."""


class HarnessError(Exception):
    """The base class of the errors that the harness raises."""


class ConfigError(HarnessError):
    """A name, parameter or option is unknown or out of range."""


class DataError(HarnessError):
    """A data set, model or record cannot be fetched or read."""


class BudgetError(HarnessError):
    """An attack's candidate or perturbation is malformed or exceeds its budget."""


class AccessError(HarnessError):
    """An attack has used a kind of access that its `access` attribute does not declare."""


class StoreError(HarnessError):
    """A record or a cache entry cannot be written."""


class NewerFormatError(DataError):
    """A file was written by a newer graphtextack, so it can be neither read nor replaced."""


class HarnessWarning(UserWarning):
    """The harness has interpreted an input, or replaced a result, in a way that the user may not expect."""
