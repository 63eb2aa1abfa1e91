"""Running the formula files on values that emit LLVM instructions."""
