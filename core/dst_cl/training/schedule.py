"""A phase's learning-rate schedule, its best epoch, and early stopping."""

from attrs import define

from dst_cl.config.settings import Settings

_PLATEAU_FLOOR = 0.1


@define
class Schedule:
    """The progress of one phase. It holds only numbers, so a checkpoint can store all of it."""

    epoch: int = 0
    """How many epochs are done."""
    updates: int = 0
    best_jga: float = -1.0
    best_epoch: int = 0
    halvings: int = 0

    def learning_rate(self, settings: Settings, planned_updates: int) -> float:
        if settings.schedule == "plateau":
            return settings.lr * max(0.5**self.halvings, _PLATEAU_FLOOR)
        warmup = settings.warmup * planned_updates
        if self.updates < warmup:
            return settings.lr * min(1.0, (self.updates + 1) / warmup)
        if settings.schedule == "constant":
            return settings.lr
        return settings.lr * (planned_updates - self.updates) / (planned_updates - warmup)

    def end_epoch(self, jga: float | None) -> bool:
        """Record an epoch, and say whether it is the best so far. A tie goes to the later one."""
        self.epoch += 1
        if jga is None:
            return False
        if jga >= self.best_jga:
            self.best_jga, self.best_epoch = jga, self.epoch
        elif (self.epoch - self.best_epoch) % 2 == 0:
            self.halvings += 1
        return self.is_at_best

    @property
    def is_at_best(self) -> bool:
        return self.best_epoch == self.epoch

    def is_over(self, epochs: int, patience: int) -> bool:
        stalled = self.best_epoch > 0 and 0 < patience <= self.epoch - self.best_epoch
        return stalled or self.epoch >= epochs
