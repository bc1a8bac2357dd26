"""How a component reaches the world: a Client, a Clock and informers, on either clock."""
