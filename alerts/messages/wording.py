"""Turns a notice into words, with the site's templates where they work and ours where they do not."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from jinja2 import FileSystemLoader, StrictUndefined, TemplateSyntaxError, select_autoescape
from jinja2.runtime import Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import escape

from alerts.channels.interface import DeliveryError
from alerts.messages.fields import figure, moment, one_line, printable, template_data
from alerts.messages.samples import sample_notices
from alerts.notice import Notice

log = logging.getLogger(__name__)

BUILT_IN = Path(__file__).parent / "templates"
LAYOUTS = ("subject.txt", "body.txt", "body.html", "short.txt")
LONGEST_SUBJECT = 200
LONGEST_SHORT = 1000


class Wording:
    def __init__(self, language: str, folder: Path | None = None) -> None:
        self._language = language
        self._folder = folder

    def subject(self, notice: Notice) -> str:
        return _cut(one_line(self._render("subject.txt", notice)), LONGEST_SUBJECT)

    def text(self, notice: Notice) -> str:
        return self._render("body.txt", notice)

    def html(self, notice: Notice, pictures: Sequence[str] = ()) -> str:
        """`pictures` are the addresses of the images to show."""
        return self._render("body.html", notice, pictures)

    def short(self, notice: Notice) -> str:
        """A link at its end is kept whole, since part of one would lead to another incident."""
        text, link = self._render("short.txt", notice), f"\n{notice['data'].get('link')}"
        if text.endswith(link) and len(link) < LONGEST_SHORT // 2:
            return _cut(text.removesuffix(link), LONGEST_SHORT - len(link)) + link
        return _cut(text, LONGEST_SHORT)

    def check(self) -> None:
        """Raise `DeliveryError` if a site's template is misnamed, or fails on any type of notice."""
        if self._folder is None:
            return
        try:
            names = {path.name for path in self._folder.iterdir() if not path.name.startswith(("_", "."))}
        except OSError as error:
            raise DeliveryError(
                f"the templates folder {self._folder} cannot be read: {error.strerror}"
            ) from None
        known = {path.name for path in BUILT_IN.iterdir()}
        if strays := sorted(names - known):
            raise DeliveryError(
                f"{self._folder / strays[0]} replaces no template: the names are {', '.join(sorted(known))}"
            )
        for notice in sample_notices():
            for layout in LAYOUTS:
                try:
                    self._fill(self._folder, layout, notice, ["cid:plot"])
                except Exception as error:
                    raise DeliveryError(self._fault(layout, notice, error)) from None

    def _render(self, layout: str, notice: Notice, pictures: Sequence[str] = ()) -> str:
        for folder in dict.fromkeys([self._folder, None]):
            try:
                return self._fill(folder, layout, notice, pictures)
            except Exception as error:  # whatever went wrong, the warning must go out
                log.warning("%s", self._fault(layout, notice, error))
        data = notice["data"]
        bare = printable(f"{data.get('level', '')} {data.get('instrument', '')} {notice['type']}: {data}")
        return str(escape(bare)) if layout.endswith(".html") else bare

    def _fill(self, folder: Path | None, layout: str, notice: Notice, pictures: Sequence[str]) -> str:
        environment = _environment(folder)
        phrases = vars(environment.get_template(f"{self._language}.jinja").module)
        say = SimpleNamespace(**{name: _as_text(phrase) for name, phrase in phrases.items()})
        filled = environment.get_template(layout).render(
            type=notice["type"],
            timestamp=notice["timestamp"],
            data=template_data(notice["data"]),
            language=self._language,
            pictures=pictures,
            say=say,
        )
        if not (text := printable(filled).strip()):
            raise ValueError("it gives no text")
        return text

    def _fault(self, layout: str, notice: Notice, error: Exception) -> str:
        if isinstance(error, TemplateSyntaxError):
            return f"the template {error.name} is wrong at line {error.lineno}: {error.message}"
        return f"the template {layout} (with {self._language}.jinja) fails on {notice['type']}: {error}"


@cache
def _environment(folder: Path | None) -> ImmutableSandboxedEnvironment:
    """Templates are read again when their files change."""
    environment = ImmutableSandboxedEnvironment(
        loader=FileSystemLoader([BUILT_IN] if folder is None else [folder, BUILT_IN], encoding="utf-8-sig"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=figure, moment=moment)
    return environment


def _as_text(phrase: object) -> object:
    """Jinja takes what a macro gives to an HTML template as safe markup. Ours hold users' text."""
    if not isinstance(phrase, Macro):
        return phrase
    macro: Callable[..., str] = phrase
    return lambda *arguments: one_line(macro(*arguments))


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."
