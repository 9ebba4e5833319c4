"""What `/metrics` reports. No label holds anything that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "dst_cl_requests", "Answered requests.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "dst_cl_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.tracked = Counter(
            "dst_cl_tracked_turns", "Turns that the model read.", registry=registry
        )
        self.reused = Counter("dst_cl_reused_turns", "Turns found in the cache.", registry=registry)
        self.batches = Histogram(
            "dst_cl_batch_size", "Turns in a pass.", buckets=(1, 2, 4, 8, 16, 32), registry=registry
        )
        self.queued = Gauge("dst_cl_queued_turns", "Turns that wait.", registry=registry)
        self.cached = Gauge("dst_cl_cached_turns", "Turns in the cache.", registry=registry)
        self.reloads = Counter(
            "dst_cl_reloads", "Attempts to take up a new model.", ["result"], registry=registry
        )
        self.model = Info("dst_cl_model", "The model that answers.", registry=registry)
