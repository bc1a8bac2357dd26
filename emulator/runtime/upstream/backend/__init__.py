"""`--backend upstream`: a scenario played on the real control plane."""
