"""`crestwatch init`."""

from importlib.resources import files

from daemon.cli.options import DEFAULT_CONFIG, ConfigPath
from daemon.errors import UserError


def init(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Write a commented config file."""
    try:
        with config.open("xb") as file:
            file.write(files("daemon.config").joinpath("template.toml").read_bytes())
        (config.parent / "inbox").mkdir(exist_ok=True)
    except FileExistsError as error:
        raise UserError(f"{error.filename} already exists, and was left as it is") from None
    except OSError as error:
        raise UserError(f"cannot write {error.filename}: {error.strerror}") from None
    print(f"Wrote {config}. Edit it, then run `crestwatch check` and `crestwatch run`.")
