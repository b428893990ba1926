"""The one error type for a user's mistake."""


class GliomaError(Exception):
    """A user's mistake. Its message names the input, the cause and the remedy, and is shown without a traceback.

    Parameters
    ----------
    message : str
        In words that fit the command, the API and the panels alike.
    settings : tuple of str
        The settings that carry out the remedy, such as "overwrite" or "t1c". Each interface names those that it has.
    """

    def __init__(self, message: str, settings: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.settings = settings

    def within(self, context: str) -> "GliomaError":
        """The same error, with the case or the table's line that it arose in."""
        return GliomaError(f"{context}: {self}", self.settings)


def failed_check(message: str) -> GliomaError:
    """The error for a check that is a judgement, and that the user may therefore overrule."""
    return GliomaError(f"{message} If the input is right, skip the input checks.", ("skip_checks",))
