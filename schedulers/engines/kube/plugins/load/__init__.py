"""Koordinator's LoadAwareScheduling, which filters and scores nodes by what their pods really use."""
