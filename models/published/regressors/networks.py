"""Networks of one hidden layer and a linear output: five Morlet wavelets, or twenty sigmoids.

A unit gives f((w.x - b) / a). Its genes are its weights w, its shift b and the logarithm of its dilation a,
which only a wavelet uses. A whole population is trained at once, along the arrays' first axis.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.published.regressors.interface import Choice
from models.published.searches.course import Course
from models.record import Floats
from models.storage import storable

EPOCHS = 60
_STEP = 0.05


@storable("network")
@dataclass(frozen=True, eq=False)
class Network:
    wavelet: bool
    genes: Floats
    """(networks, units, inputs + 2)"""
    output: Floats
    """(networks, targets, units + 1); the last is the bias."""

    def predict(self, inputs: Floats) -> Floats:
        return np.asarray(self._forward(inputs)[0][0].T)

    def losses(self, inputs: Floats, targets: Floats) -> Floats:
        """Each network's mean squared error."""
        return np.asarray(((self._forward(inputs)[0] - targets.T) ** 2).mean(axis=(1, 2)))

    def gradients(self, inputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Of the losses, with respect to `genes` and to `output`."""
        answers, hidden, slopes, drive, narrowing = self._forward(inputs)
        errors = (answers - targets.T) * (2 / targets.size)
        by_drive = (self.output[..., :-1].mT @ errors) * slopes
        by_genes = (
            by_drive @ inputs * narrowing,
            -by_drive.sum(axis=2, keepdims=True) * narrowing,
            -(by_drive * drive).sum(axis=2, keepdims=True) * self.wavelet,
        )
        by_output = (errors @ hidden.mT, errors.sum(axis=2, keepdims=True))
        return np.concatenate(by_genes, axis=2), np.concatenate(by_output, axis=2)

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        narrowing = np.exp(-self.genes[..., -1:] * self.wavelet)
        drive = (self.genes[..., :-2] @ inputs.T - self.genes[..., -2:-1]) * narrowing
        if self.wavelet:
            envelope = np.exp(-0.5 * np.minimum(drive**2, 80))  # smaller numbers underflow, slowly
            hidden = np.cos(1.75 * drive) * envelope
            slopes = -1.75 * np.sin(1.75 * drive) * envelope - drive * hidden
        else:
            hidden = 0.5 + 0.5 * np.tanh(0.5 * drive)
            slopes = hidden * (1 - hidden)
        return self.output[..., :-1] @ hidden + self.output[..., -1:], hidden, slopes, drive, narrowing


@dataclass(frozen=True)
class Backpropagation:
    """The setting that a search chooses is where the descent starts."""

    wavelet: bool

    @property
    def units(self) -> int:
        return 5 if self.wavelet else 20

    def untuned(self, width: int, rng: np.random.Generator) -> Choice:
        return self.choice_at(rng.uniform(-1, 1, self.units * (width + 2)))

    def choice_at(self, point: Floats) -> Choice:
        return {"start": point.tolist()}

    def course(self, inputs: Floats, target: Floats) -> Course:
        """An individual is scored by its error after training."""
        targets = target[:, None]
        return Course(
            lambda starts: self._train(starts, inputs, targets).losses(inputs, targets),
            self.units * (inputs.shape[1] + 2),
            population=10,
            iterations=10,
        )

    def fit(self, inputs: Floats, targets: Floats, choice: Choice) -> Network:
        return self._train(np.array([choice["start"]]), inputs, targets)

    def _train(self, starts: Floats, inputs: Floats, targets: Floats) -> Network:
        """Full-batch descent with Adam's step sizes, which need no tuning to the record."""
        # Single precision is ample for a descent, and its sines and cosines are several times faster.
        single: Any = np.float32
        inputs, targets = inputs.astype(single), targets.astype(single)
        genes = starts.reshape(len(starts), self.units, -1).astype(single)
        output = np.zeros((len(starts), targets.shape[1], self.units + 1), single)
        network = Network(self.wavelet, genes, output)
        moments = [(w, np.zeros_like(w), np.zeros_like(w)) for w in (network.genes, network.output)]
        for epoch in range(1, EPOCHS + 1):
            for (weights, mean, square), slope in zip(
                moments, network.gradients(inputs, targets), strict=True
            ):
                mean += 0.1 * (slope - mean)
                square += 0.001 * (slope**2 - square)
                weights -= _STEP * mean / (1 - 0.9**epoch) / (np.sqrt(square / (1 - 0.999**epoch)) + 1e-8)
        return Network(self.wavelet, genes.astype(float), output.astype(float))
