"""The general path, which takes any arguments that a public function allows, on any backend."""
