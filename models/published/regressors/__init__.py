"""The regressors by name. Fitting may use SciPy and scikit-learn; applying is plain NumPy."""

from models.published.regressors.interface import Regressor
from models.published.regressors.kernels import LeastSquaresSvm, Svr
from models.published.regressors.networks import Backpropagation

REGRESSORS: dict[str, Regressor] = {
    "svr": Svr(),
    "lssvm": LeastSquaresSvm(),
    "wnn": Backpropagation(wavelet=True),
    "bp": Backpropagation(wavelet=False),
}
