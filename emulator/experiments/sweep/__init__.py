"""`schedlab sweep`: a scenario under every point of a grid and every seed."""
