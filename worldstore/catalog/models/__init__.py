"""Model assets: GLB files and their recipes. `model.py` has the types, and `library.py` loads a world's models."""
