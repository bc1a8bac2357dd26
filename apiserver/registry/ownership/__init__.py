"""Which client owns which field of an object: `managedFields` and server-side apply."""
