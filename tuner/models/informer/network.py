"""The Informer: its tokens, encoder and decoder."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tuner.family import Params
from tuner.models.informer import PLAIN
from tuner.models.informer.layers import Attend, Distil, Embedding, FeedForward, with_neighbours
from tuner.models.neural.network import Dense, Inputs, Network
from tuner.models.neural.noise import Noise
from tuner.models.neural.scaling import Scaled
from tuner.models.neural.shortcuts import Guide, Ids, Shortcuts
from tuner.models.neural.statistics import Sizes
from tuner.models.neural.windows import Batch


class Informer(Network):
    """A token is a patch of steps. Patches are counted from the origin, back and forth."""

    bfloat16_from, threads_from = 64, 64  # it has a row per token, not per window

    def __init__(self, params: Params, sizes: Sizes) -> None:
        params = PLAIN | params
        super().__init__(params, sizes)
        self.patch, width, layers = params["patch"], params["width"], params["layers"]
        self.behind, self.ahead = (math.ceil(n / self.patch) for n in (self.lookback, self.steps))
        self.context = max(self.context, self.behind * self.patch)
        self.label = min(math.ceil(params["decoder_share"] * self.behind), self.behind)
        shared = (3 + sizes.known) * self.patch + sizes.calendar + sizes.static
        self.embed_past = Embedding(shared + sizes.past * self.patch, self.behind, width)
        self.embed_future = Embedding(shared, self.label + self.ahead, width)
        self.encoder = nn.ModuleList(Attend(params) for _ in range(layers))
        self.encoder_feed = nn.ModuleList(FeedForward(params) for _ in range(layers))
        self.distil = nn.ModuleList(Distil(width) for _ in range((layers - 1) * params["distil"]))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.decode_self, self.decode_cross = Attend(params, causal=True), Attend(params)
        self.decoder_feed = FeedForward(params)
        self.head = Dense(width, sizes.outputs * self.patch, gain=0.1)

        self.guide = guide = Guide(self.profiles, sizes, self.lookback, self.steps)
        self.shortcuts = None
        if params["shortcuts"]:
            self.ids = Ids(params, sizes)
            self.shortcuts = Shortcuts(guide, self.lookback, width)
            about = self.shortcuts.lags + sizes.known + sizes.of_origin + self.ids.width
            self.embed_window = Dense(about, width)

    def inputs(self, scaled: Scaled, batch: Batch) -> Inputs:
        values = self._patches(scaled.x[..., None])
        start = F.pad(values[:, self.behind - self.label :], (0, 0, 0, self.ahead))
        past, future = [with_neighbours(values)], [with_neighbours(start)]
        for features in self._features(batch):
            past.append(features[:, : self.behind])
            future.append(features[:, self.behind - self.label :])
        if self.sizes.past:
            past.append(self._patches(batch.past(self.lookback)))
        kind = self.head.weight.dtype
        tokens = {"past": torch.cat(past, dim=2).to(kind), "future": torch.cat(future, 2).to(kind)}
        inputs, summaries, _, levels = self.guide.read(scaled, batch)
        if not self.shortcuts:
            return tokens | inputs
        window = self.joined([scaled.x, *summaries, *levels, *batch.at_origin()])
        lags = window[:, : self.shortcuts.lags]
        return tokens | inputs | self.ids.inputs(batch) | {"window": window, "lags": lags}

    def learned(self, inputs: Inputs, noise: Noise) -> Tensor:
        memory = self.embed_past(inputs["past"], noise)
        for layer, (attend, feed) in enumerate(zip(self.encoder, self.encoder_feed, strict=True)):
            memory = feed(attend(memory, memory, noise), noise)
            if layer < len(self.distil):
                memory = self.distil[layer](memory)

        tokens = self.embed_future(inputs["future"], noise)
        if self.shortcuts:
            tokens = tokens + self.embed_window(self.ids(inputs["window"], inputs))[:, None]
        # Only the horizon is read out, so the start tokens serve as keys and values alone.
        future = self.decode_self(tokens[:, self.label :].contiguous(), tokens, noise)
        future = self.decode_cross(future, self.encoder_norm(memory), noise)
        future = self.decoder_norm(self.decoder_feed(future, noise))
        output = self.head(future).view(len(future), -1, self.sizes.outputs)[:, : self.steps].mT
        return self.shortcuts(output, future.mean(dim=1), inputs) if self.shortcuts else output

    def _patches(self, values: Tensor, ahead: int = 0) -> Tensor:
        """(B, steps, C) from the start of the lookback as (B, tokens, patch * C), padded with 0."""
        tokens, before = self.behind + ahead, self.behind * self.patch - self.lookback
        after = tokens * self.patch - before - values.shape[1]
        return F.pad(values, (0, 0, before, after)).reshape(len(values), tokens, -1)

    def _features(self, batch: Batch) -> list[Tensor]:
        """What is known of every token, behind the origin and ahead of it."""
        features = []
        if self.sizes.known:
            known = batch.known(-self.lookback, self.steps)
            features.append(self._patches(known, self.ahead))
        if self.sizes.calendar:
            features.append(batch.calendar(-self.behind * self.patch, self.steps, self.patch))
        if self.sizes.static:
            features.append(batch.static()[:, None].expand(-1, self.behind + self.ahead, -1))
        return features
