"""The curve that --shape names, as Locust wants it."""

from locust import LoadTestShape

from loadtest.load.curves import CURVES, Load


class ChosenShape(LoadTestShape):
    """Tells Locust the number of users that the chosen curve gives at each moment."""

    use_common_options = True

    def tick(self) -> tuple[int, float] | None:
        assert self.runner
        options, now = self.runner.environment.parsed_options, self.get_run_time()  # type: ignore[no-untyped-call]
        assert options
        if options.run_time and now >= options.run_time:
            return None
        users = options.num_users
        load = Load(users, options.spawn_rate, options.run_time, options.steps, options.period)
        return CURVES[options.shape](load, now), max(users, 1)  # the curve sets the slope, so each change is at once
