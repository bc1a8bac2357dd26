"""What Koordinator's scheduler plugins and its controllers both read of its objects."""
