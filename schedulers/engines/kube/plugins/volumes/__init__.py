"""The plugins that keep a pod where its volumes can be used."""
