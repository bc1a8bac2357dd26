"""The random scenarios and the plot of the `forecasts` benchmark."""
