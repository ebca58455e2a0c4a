"""SpacetimeDB's wire protocol over the server's own calls and subscriptions, and bindings for its TypeScript SDK.

`adapter.Spacetime` is what `serve` mounts, and `typescript.write_bindings` writes the bindings. Both take the form of
every row and call from `layouts`.
"""
