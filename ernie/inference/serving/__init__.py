"""A model behind an HTTP port. Only `app`, `protocol` and `uploads` need the extra `serve` to be imported."""
