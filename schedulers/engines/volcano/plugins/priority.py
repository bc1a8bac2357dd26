"""The priority plugin."""

from schedulers.engines.volcano.api import Job, Plugin, State, Task


class Priority(Plugin):
    """Puts higher priorities first, and lets them preempt strictly lower priorities."""

    def job_order(self, job: Job) -> float:
        return -job.priority

    def task_order(self, task: Task) -> float:
        return -task.priority

    def job_starving(self, job: Job) -> bool:
        return job.ready + job.states[State.PIPELINED] < len(job.tasks)

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return [
            victim
            for victim in candidates
            if (victim.priority < task.priority if victim.job is task.job else victim.job.priority < task.job.priority)
        ]
