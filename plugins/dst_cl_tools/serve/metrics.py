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
        self.reloads = self._counter("reloads", "Attempts at a new model.", "done", "failed")
        self.chats = Counter(
            "dst_cl_chat_requests",
            "Chat requests, by who answered and by the tracker's verdict.",
            ["by", "verdict"],
            registry=registry,
        )
        self.shadow = self._counter(
            "shadow", "What the tracker would have done.", "agreed", "disagreed", "handed_over"
        )
        self.fallback_failures = self._counter(
            "fallback_failures",
            "The fallback's failures.",
            "refused",
            "timeout",
            "unreachable",
            "broken",
        )
        self.recorded = self._counter(
            "recorded", "Exchanges to record.", "done", "failed", "unreadable"
        )
        self.model = Info("dst_cl_model", "The model that answers.", registry=registry)

    def _counter(self, name: str, meaning: str, *results: str) -> Counter:
        """Each result has a series from the start, or no alert would see its first rise."""
        counter = Counter(f"dst_cl_{name}", meaning, ["result"], registry=self.registry)
        for result in results:
            counter.labels(result)
        return counter
