"""worldstore."""
