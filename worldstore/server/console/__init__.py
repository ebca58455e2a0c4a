"""The web console: the files in `static/`, which use the public API alone, and the serving of them."""
