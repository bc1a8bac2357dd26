"""How clients reach a live cluster: certificates, tokens and kubeconfigs."""
