"""The names of the models, and the parts that the published ones are made of."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Recipe(BaseModel):
    """One choice of each part. Any combination can be fitted."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    inputs: Literal["loads", "recent", "embedding"] = "loads"
    """What a forecast is made from: loads and recent readings, those readings alone, or a delay embedding."""
    decomposition: Literal["none", "wavelet"] = "none"
    regressor: Literal["svr", "lssvm", "wnn", "bp"] = "lssvm"
    search: Literal["none", "pso", "appso", "gwo", "igwo", "cs", "de", "ga"] = "none"
    correction: Literal["none", "markov"] = "none"

    @property
    def name(self) -> str:
        """The preset that this is, or else its parts."""
        preset = next((name for name, recipe in PRESETS.items() if recipe == self), None)
        return preset or "+".join(part for part in self.model_dump().values() if part != "none")


PRESETS = {
    "wa-svm": Recipe(inputs="embedding", decomposition="wavelet", regressor="svr", search="pso"),
    "wa-bp": Recipe(inputs="embedding", decomposition="wavelet", regressor="bp"),
    "svm": Recipe(inputs="embedding", regressor="svr"),
    "lssvm": Recipe(regressor="lssvm"),
    "appso-svm": Recipe(regressor="lssvm", search="appso"),
    "svm-mc": Recipe(regressor="lssvm", correction="markov"),
    "appso-svm-mc": Recipe(regressor="lssvm", search="appso", correction="markov"),
    "igwo-svm": Recipe(regressor="svr", search="igwo"),
    "gwo-svm": Recipe(regressor="svr", search="gwo"),
    "pso-svm": Recipe(regressor="svr", search="pso"),
    "cs-svm": Recipe(regressor="svr", search="cs"),
    "de-svm": Recipe(regressor="svr", search="de"),
    "ga-wnn": Recipe(inputs="recent", regressor="wnn", search="ga"),
    "wnn": Recipe(inputs="recent", regressor="wnn"),
    "bp": Recipe(inputs="recent", regressor="bp"),
}

MODEL_NAMES = ("auto", "hst", "hstt", "last-value", *PRESETS)
