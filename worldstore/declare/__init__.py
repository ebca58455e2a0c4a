"""What a world is made of, before anything runs.

`types` is the one type model, and `values`, `json_form`, `json_schema` and `arrow_form` are visitors over it.
`rows`, `marks`, `reducers` and `archetypes` are what users write. `module` checks and gathers those into a `Module`,
and `loader` does so for a world folder.
"""
