"""The API server without its transport: the one writer of the store, and the cache that readers and watchers see.

Its parts import only those before them: defaults, printers, state, validation, admission, strategy, extension, kinds,
add_ons, read, write, commit, fast, refusals, writer, and then registry, offline and stored.
"""
