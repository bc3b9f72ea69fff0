"""A model behind an HTTP port. Only `app` and `protocol` need the extra `serve` to be imported."""
