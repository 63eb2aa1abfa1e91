"""Between a public function and a backend: the rules for arguments, and their errors."""
