"""The record of a commit, and its encoding. Tables, the log and replay all consume this one stream."""
