"""What makes an object invalid. Each check takes a well-typed, defaulted value and yields its problems."""
