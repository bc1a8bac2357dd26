"""The `config` of the omega engine."""

from dataclasses import dataclass

from apiserver.model.input.fields import Field

KEYS = ("rank", "preemption")


@dataclass(frozen=True)
class OmegaSettings:
    """How the engine chooses machines, and whether it preempts."""

    rank: str = "random"  # "spread" takes the emptiest machine first, and "pack" the fullest
    preemption: bool = True


def read_settings(config: Field) -> OmegaSettings:
    return OmegaSettings(
        rank=config["rank"].choice(("random", "spread", "pack"), OmegaSettings.rank),
        preemption=config["preemption"].flag(OmegaSettings.preemption),
    )
