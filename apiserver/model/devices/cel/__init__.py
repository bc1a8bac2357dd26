"""Device selectors. This folder loads the CEL library, so other code imports it on first use."""
