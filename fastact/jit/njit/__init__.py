"""What calls of the public functions become inside `@njit` code."""
