"""The traced loops around a formula."""
