"""What conftest.py adds to pytest."""
