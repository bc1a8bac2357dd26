"""The plugins that filter and score by requested resources."""
