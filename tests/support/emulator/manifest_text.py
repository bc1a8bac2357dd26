"""Loads manifests from their text."""

from emulator.runtime.loading import load_scenario


def load(folder, text):
    (folder / "m.yaml").write_text(text)
    return load_scenario({"manifests": str(folder / "m.yaml")})


def bodies(loaded, resource="pods"):
    return [request.body for request in loaded.setup if request.resource == resource]
