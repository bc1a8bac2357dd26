"""Reads the annotation that slices a pod set at several levels of a topology."""

from itertools import pairwise

from msgspec import MsgspecError, json

from emulator.addons.kueue.api.specs import SliceLayer, SliceLayers


def parse_layers(text: str) -> tuple[SliceLayer, ...] | str:
    """Return the layers, or what is wrong with them."""
    try:
        layers: tuple[SliceLayer, ...] = json.decode(text.encode(errors="replace"), type=SliceLayers)
    except (MsgspecError, RecursionError) as error:
        return f"must be a JSON array of up to 3 objects with a topology and a size: {error}"
    if len({each.topology for each in layers}) < len(layers):
        return "must not name a topology level twice"
    for outer, inner in pairwise(layers):
        if outer.size % inner.size:
            return f"the size {inner.size} must evenly divide the parent layer size {outer.size}"
    return layers or "must contain at least 1 entry"
