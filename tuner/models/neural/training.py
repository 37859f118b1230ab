"""The training loop of the neural families. One step serves the CPU and, as a graph, the GPU."""

import threading
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from tuner.family import Params, Setup
from tuner.models.history import OriginSampler
from tuner.models.neural.examples import prepared, tabled, windows_at_once
from tuner.models.neural.network import (
    Inputs,
    Network,
    bind,
    initial_weights,
    knots,
    one_thread,
    output_count,
)
from tuner.models.neural.noise import OFFSET_RANGE, Noise
from tuner.models.neural.statistics import Sizes, fit_statistics
from tuner.panel import Arrays, Panel

BLOCK = 50  # steps whose random draws are made together, from the seed and the block's number
EAGER_STEPS = 2  # before a graph is captured, so that pools and library handles exist
REUSE = 2.5  # draws per window, from which a CPU prepares each window only once
_capturing = threading.Lock()
_per_thread = threading.local()


def _working_type(network: Network, width: int, device: str) -> torch.dtype:
    """bfloat16 where the CPU computes it natively. Weights and forecasts stay float32."""
    native = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native and width >= network.bfloat16_from else torch.float32


def use_thread_stream(device: str) -> None:
    """Give each thread its own CUDA stream, so that small fits overlap on one card."""
    if device != "cpu" and not hasattr(_per_thread, "stream"):
        torch.backends.cuda.matmul.allow_tf32 = True
        _per_thread.stream = torch.cuda.Stream()
        torch.cuda.set_stream(_per_thread.stream)


def _schedule(steps: np.ndarray, total: int) -> np.ndarray:
    """Per step, the share of the peak learning rate and the weight of the running average."""
    warm_up = np.minimum((steps + 1) / max(0.05 * total, 1), 1)
    decay = 0.05 + 0.475 * (1 + np.cos(np.pi * np.minimum(steps / total, 1)))
    return np.stack([warm_up * decay, 1 / (1 + steps / 8)], axis=1)


class NeuralTrainer:
    """AdamW on the pinball loss. What ships is a running average of the weights."""

    def __init__(
        self,
        kind: type[Network],
        panel: Panel,
        params: Params,
        setup: Setup,
        state: Arrays | None = None,
    ) -> None:
        use_thread_stream(setup.device)
        self.params, self.setup, device = params, setup, setup.device
        self.stats = fit_statistics(panel, params, setup)
        self.network = kind(params, Sizes.of(self.stats, setup, output_count(setup)))
        self.sampler = OriginSampler.of(panel, params["lookback"])
        self.noise = Noise(params["dropout"], setup.seed)
        self.tilts = 1 - 2 * torch.tensor(knots(setup), device=device)[:, None]

        self.master = initial_weights(self.network, setup.seed).to(device)
        self.network.to(device)
        self.average = self.master.clone()
        self.momentum, self.variance = torch.zeros_like(self.master), torch.zeros_like(self.master)
        self.count = torch.zeros((), device=device)
        for name, tensor in self._tensors().items() if state else ():
            tensor.copy_(torch.tensor((state or {})[name]))
        self.done = int(self.count)
        self.working = self.master.to(_working_type(self.network, params["width"], device))
        bind(self.network, self.working)
        self.parameters = list(self.network.parameters())

        self.draws = torch.zeros(BLOCK, 2 * params["batch_size"] + 1, device=device).long()
        self.rates = torch.zeros(BLOCK, 2, device=device)
        self.cursor = torch.zeros(1, device=device).long()
        self.loss = torch.zeros((), device=device)
        self.loaded_block = -1
        self.ready: list[Inputs] = []
        size, at_once = params["batch_size"], windows_at_once(self.network)
        self.prepare = prepared(self.network, panel, self.stats, setup, size)
        self.together = max(at_once // size, 1)
        if device == "cpu" and params["steps"] * size >= REUSE * self.sampler.counts.sum():
            with one_thread():
                self.prepare = tabled(self.prepare, self.sampler, at_once)
        self.graph: torch.cuda.CUDAGraph | None = None
        self.capture_at = self.done + EAGER_STEPS if device != "cpu" else -1

    def advance(self, steps: int) -> float:
        self.loss.zero_()
        with one_thread() if self.params["width"] < self.network.threads_from else nullcontext():
            for _ in range(steps):
                if self.done // BLOCK != self.loaded_block:
                    self._load_block()
                if self.done == self.capture_at:
                    self._capture()
                if self.graph:
                    self.graph.replay()
                else:
                    self._step()
                self.done += 1
        return float(self.loss) / max(steps, 1)

    def state(self) -> Arrays:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._tensors().items()}

    def weights(self) -> Arrays:
        tensors = {"average": self.average, **dict(self.network.named_buffers())}
        return self.stats | {name: t.cpu().numpy().copy() for name, t in tensors.items()}

    def _tensors(self) -> dict[str, Tensor]:
        names = ("master", "average", "momentum", "variance", "count")
        return {name: getattr(self, name) for name in names} | dict(self.network.named_buffers())

    def _load_block(self) -> None:
        block = self.loaded_block = self.done // BLOCK
        rng = np.random.default_rng([self.setup.seed, block])
        drawn = self.sampler.draw(rng, BLOCK * self.params["batch_size"], self.params["recency"])
        columns = [part.reshape(BLOCK, -1) for part in drawn]
        offsets = rng.integers(OFFSET_RANGE, size=(BLOCK, 1))
        self.draws.copy_(torch.from_numpy(np.concatenate([*columns, offsets], axis=1)))
        rates = _schedule(block * BLOCK + np.arange(BLOCK), self.params["steps"])
        self.rates.copy_(torch.from_numpy(rates * [self.params["learning_rate"], 1]))
        self.cursor.fill_(self.done % BLOCK)

    def _capture(self) -> None:
        # Not torch.cuda.graph(): it synchronises the whole card, stalling the other fits on it.
        graph = torch.cuda.CUDAGraph()
        # A dead graph's memory is never reused, so each takes over its thread's previous one's.
        # After a failure there is none, and the allocator may release what the thread held.
        previous = vars(_per_thread).pop("graph", None)
        with _capturing:
            graph.capture_begin(previous and previous.pool(), capture_error_mode="thread_local")
            try:
                self._step()
            finally:
                graph.capture_end()
        self.graph = _per_thread.graph = graph

    def _examples(self, draws: Tensor) -> list[Inputs]:
        """For each row of `draws`, a step's."""
        size = self.params["batch_size"]
        rows, origins, offsets = draws.split([size, size, 1], dim=1)
        examples = self.prepare(rows.flatten(), origins.flatten())
        parts = {name: values.split(size) for name, values in examples.items()}
        return [
            {name: part[step] for name, part in parts.items()} | {"offset": offset}
            for step, offset in enumerate(offsets)
        ]

    def _next(self) -> tuple[Inputs, Tensor]:
        """This step's examples and rates. A graph finds its own by a cursor on the device."""
        if self.capture_at >= 0:
            draws, rates = (t.index_select(0, self.cursor) for t in (self.draws, self.rates))
            self.cursor += 1
            return self._examples(draws)[0], rates[0]
        position = self.done % BLOCK
        if not self.ready:
            self.ready = self._examples(self.draws[position : position + self.together])
        return self.ready.pop(0), self.rates[position]

    def _step(self) -> None:
        examples, (rate, averaging) = self._next()
        self.noise.begin_step(examples["offset"])
        output = self.network(examples, self.noise)

        # The loss is piecewise linear in the output, so its gradient is written out directly.
        miss = output.detach() - examples["target"]
        quantile_miss = miss[:, : len(self.tilts)]
        slope = quantile_miss.sign().add_(self.tilts)  # twice that of the pinball loss
        if "floor" in examples:  # a quantile below zero is forecast as zero, at no more cost
            slope *= quantile_miss > examples["floor"]
        if self.setup.wants_mean:
            slope = torch.cat([slope, miss[:, -1:] * examples["mean_weight"]], dim=1)
        slope *= examples["weight"]
        self.loss += torch.dot(slope.flatten(), miss.flatten())
        parts = torch.autograd.grad(output, self.parameters, slope.to(output.dtype))

        gradient = torch.cat([part.flatten() for part in parts]).float()
        adamw(
            [self.master], [gradient], [self.momentum], [self.variance], [], [self.count],
            fused=True, capturable=gradient.is_cuda, amsgrad=False, maximize=False,
            grad_scale=torch.dot(gradient, gradient).sqrt_().clamp_(min=1),  # clips the norm to 1
            lr=rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=self.params["weight_decay"],
        )  # fmt: skip
        self.average.lerp_(self.master, averaging)
        if self.working is not self.master:
            self.working.copy_(self.master)
