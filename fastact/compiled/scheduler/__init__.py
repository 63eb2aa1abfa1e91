"""Turns a job of any shape and strides into calls of the loops, on as many threads as pay."""
