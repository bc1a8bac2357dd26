"""What the add-ons of operators share: checks of their kinds, a base for their controllers, and their gangs."""
