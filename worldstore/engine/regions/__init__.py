"""A world as one region of several: where entities are, and the messages and transfers between regions.

It knows nothing of how a delivery travels. `post.Post` is all that a transport needs.
"""
