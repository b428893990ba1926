"""The one error type for a user's mistake."""


class GliomaError(Exception):
    """Its message names the input, the cause and the remedy, and is shown without a traceback."""


def failed_check(message: str) -> GliomaError:
    """The error for a check that is a judgement, and that the user may therefore overrule."""
    return GliomaError(f"{message} If the input is right, skip the input checks (Advanced, or --skip-checks).")
