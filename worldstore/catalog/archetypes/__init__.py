"""From archetypes as written, in RON or in code, to the templates that a spawn copies.

`from_files` and `from_code` each give `Layer`s, whose values are already checked. `resolve` lists the passes that
turn those into `Definition`s.
"""
