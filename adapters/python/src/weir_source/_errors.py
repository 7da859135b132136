class SigningError(ValueError):
    """A key cannot be used, or a record cannot be signed. Nothing was sent."""
