"""What learning tells the outside while it works."""


class Observer:
    """Ignores everything. The progress display overrides it."""

    def note(self, message: str) -> None:
        pass

    def task_started(self, task: str, number: int, tasks: int) -> None:
        pass

    def phase_started(self, phase: str, epochs: int, updates_done: int, updates: int) -> None:
        pass

    def updated(self, loss: float) -> None:
        pass

    def epoch_ended(self, epoch: int, dev_jga: float | None) -> None:
        pass
