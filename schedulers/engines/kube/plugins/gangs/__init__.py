"""The plugins that start a gang's members together."""
