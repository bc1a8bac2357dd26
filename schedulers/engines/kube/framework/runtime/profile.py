"""A scheduling profile: the plugins at each extension point, in order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from apiserver.model.core.shape import Shape
from apiserver.model.input.fields import Field
from schedulers.engines.kube.framework import plugin as points
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.runtime.calls import call
from schedulers.extensions import load


@dataclass(frozen=True)
class ProfileSettings:
    """A profile as the configuration gives it, before its plugins are built."""

    name: str  # empty if the configuration gives none
    percentage: int  # percentageOfNodesToScore
    plugins: dict[str, tuple[str, Field]]  # each plugin's module:Class and arguments, by its name
    enabled: dict[str, list[str]]  # the names of the enabled plugins, by extension point
    weights: dict[str, int]

    def scoring_all_nodes(self) -> "ProfileSettings":
        return replace(self, percentage=100)


@dataclass(frozen=True)
class Profile:
    """The built plugins of one profile, by extension point."""

    percentage: int
    plugins: dict[str, points.Plugin]
    pre_enqueues: list[points.PreEnqueue]
    queue_sort: points.QueueSort
    pre_filters: list[points.PreFilter]
    filters: list[points.Filter]
    post_filters: list[points.PostFilter]
    pre_scores: list[points.PreScore]
    weights: dict[Any, int]  # the weight of each Score plugin
    reserves: list[points.Reserve]
    permits: list[points.Permit]
    pre_binds: list[points.PreBind]
    binds: list[points.Bind]
    post_binds: list[points.PostBind]

    @classmethod
    def of(cls, settings: ProfileSettings, handle: Handle) -> "Profile":
        """Build the plugins. Enabling a Filter also enables its PreFilter, and enabling a Score its PreScore."""
        made = {name: load(source)(args, handle) for name, (source, args) in settings.plugins.items()}
        for name, plugin in made.items():
            plugin.name = name

        def at(*names: str) -> list[Any]:
            return list(dict.fromkeys(made[name] for point in names for name in settings.enabled[point]))

        weights = {plugin: settings.weights[plugin.name] for plugin in at("score")}
        return cls(
            percentage=settings.percentage or 100 * any(plugin.scores_all_nodes for plugin in weights),
            plugins=made,
            pre_enqueues=at("preEnqueue"),
            queue_sort=at("queueSort")[0],
            pre_filters=at("preFilter", "filter"),
            filters=at("filter"),
            post_filters=at("postFilter"),
            pre_scores=[
                each for each in at("preScore", "score") if each in weights or not isinstance(each, points.Score)
            ],
            weights=weights,
            reserves=at("reserve"),
            permits=at("permit"),
            pre_binds=at("preBind"),
            binds=at("bind"),
            post_binds=at("postBind"),
        )

    @cached_property
    def binds_at_once(self) -> bool:
        """Whether no plugin runs between the choice of a node and the commit."""
        return not (self.reserves or self.permits or self.pre_binds or self.binds or self.post_binds)

    @cached_property
    def tie_breakers(self) -> list[points.Score]:
        return [each for each in self.weights if type(each).tie_ranks is not points.Score.tie_ranks]

    def narrowed_to(self, shape: Shape) -> "Profile":
        """Return the profile without the plugins that do not concern pods with this spec."""
        unconcerned = [each for each in self.plugins.values() if not call(each, "PreFilter", each.concerns, shape)]
        kept: dict[str, Any] = {
            point: [plugin for plugin in getattr(self, point) if plugin not in unconcerned]
            for point in ("pre_filters", "filters", "pre_scores", *_BINDING_POINTS)
        }
        post_filters = [each for each in self.post_filters if each.post_filters_every_pod or each not in unconcerned]
        return replace(self, post_filters=post_filters, **kept)


_BINDING_POINTS = ("reserves", "permits", "pre_binds", "binds", "post_binds")
