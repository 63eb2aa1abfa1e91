"""NumPy's way into libfastact. Each module here is an extension."""
