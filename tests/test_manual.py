"""The manual against the product. `python -m benchmarks.manual` also runs the quick start and the guides."""

import ast
import inspect
import pkgutil
import re
import shlex
from functools import cache
from urllib.parse import unquote

import pytest
import typer

import isowarp
from isowarp_cli.main import build_app
from tests.support.manual import PAGES, ROOT, Page

DOCS = ROOT / "docs"
ROUTE = re.compile(r"(GET|POST|PUT|PATCH|DELETE)? ?(…|\.\.\.)?(/\S+)?")
OUTSIDE_THE_API = ("/health", "/ready", "/metrics")
COMMAND = re.compile(r"(?:^|\$ |&& |\b[A-Z_]+=\S+ |docker compose (?:exec|run) .*?)isowarp ([a-z].*)", re.M)
NOT_MODULES = ("isowarp.example", "isowarp.sqlite3", "isowarp.conf")

pytestmark = pytest.mark.embedded_only("It uses no database.")
every_page = pytest.mark.parametrize("page", PAGES.values(), ids=[str(path.relative_to(ROOT)) for path in PAGES])


@cache
def commands():
    def below(group, words):
        for name, command in group.commands.items():
            yield (*words, name), command
            yield from below(command, (*words, name)) if hasattr(command, "commands") else ()

    return dict(below(typer.main.get_command(build_app()), ()))


def command_fault(line, *, whole):
    """In running text a command may leave out arguments and values. In a block it must be `whole`."""
    words = shlex.split(re.split(r" (?:&&|\||>|&$)", line)[0], comments=True)
    name = max((key for key in commands() if key == tuple(words[: len(key)])), key=len, default=None)
    if not name:
        return "There is no such command."
    command, words = commands()[name], words[len(name) :]
    options = {option for one in command.params for option in (*one.opts, *one.secondary_opts)} | {"--help"}
    if unknown := set(re.findall(r"(?<![\w-])--[a-z][\w-]*", " ".join(words))) - options:
        return f"It has no option {min(unknown)}."
    if whole and "--help" not in words:
        try:
            command.make_context(name[-1], words)
        except Exception as error:
            return str(error) or type(error).__name__
    return None


@every_page
def test_each_command_parses(page):
    shell = [text.replace("\\\n", " ") for language, text in page.blocks if language == "sh"]
    lines = [(line, True) for text in shell for line in COMMAND.findall(text)]
    lines += [(line, False) for spans in page.spans for span in spans for line in COMMAND.findall(span)]
    assert [(line, fault) for line, whole in lines if (fault := command_fault(line, whole=whole))] == []


@pytest.mark.parametrize(
    ("line", "words"),
    [("regster a b", "no such command"), ("qa a b --outt x", "no option --outt"), ("register a b", "out")],
)
def test_a_wrong_command_would_be_noticed(line, words):
    (found,) = COMMAND.findall(f"ISOWARP_DATA=here isowarp {line}")
    assert words in command_fault(found, whole=True)


@every_page
def test_each_script_and_test_that_it_runs_exists(page):
    text = page.path.read_text()
    paths = re.findall(r"(?:python|pytest) ((?:benchmarks|tests|docs)/[\w/.-]*\w)", text)
    modules = [name.replace(".", "/") for name in re.findall(r"python -m ((?:benchmarks|tests|docs)[\w.]*\w)", text)]
    assert [path for path in paths + modules if not any((ROOT / f"{path}{end}").exists() for end in ("", ".py"))] == []


def test_the_command_reference_has_every_command():
    listed = [span for spans in PAGES[DOCS / "commands.md"].spans for span in spans]
    names = [" ".join(name) for name, command in commands().items() if not hasattr(command, "commands")]
    assert [name for name in names if not any(f"{span} ".startswith(f"isowarp {name} ") for span in listed)] == []


@cache
def routes():
    from isowarp_platform.api import api

    paths = api.get_openapi_schema()["paths"]
    found = {(method.upper(), general(path)) for path, methods in paths.items() for method in methods}
    return found | {("GET", "/docs"), ("GET", "/openapi.json")}


def general(path):
    return re.sub(r"/(\{\w+\}|[A-Z]+\b)", "/{}", path.partition("?")[0].removeprefix("/api"))


def documented_routes(page):
    """Methods apply to the paths after them. A path that follows another, or an ellipsis, may be only an end."""
    requests = [re.findall(r"^[A-Z]+ /api/\S+", text, re.M) for _, text in page.blocks]
    for spans in (*page.spans, *requests):
        methods, after_path = [], False
        for found in filter(None, map(ROUTE.fullmatch, spans)):
            method, ellipsis, path = found.groups()
            if method:
                methods, after_path = [*([] if after_path else methods), method], False
            if path and (methods or re.match("/api/.", path)) and not path.startswith(OUTSIDE_THE_API):
                yield from ((one, general(path), bool(after_path or ellipsis)) for one in methods or [None])
                after_path = True


def describes(mention, route):
    method, path, is_end = mention
    return method in (route[0], None) and (route[1].endswith(path) if is_end else route[1] == path)


def test_each_route_is_in_the_openapi_description():
    mentions = [(page.path.name, one) for page in PAGES.values() for one in documented_routes(page)]
    assert [(name, one) for name, one in mentions if not any(describes(one, route) for route in routes())] == []


def test_each_route_is_in_the_manual():
    mentions = {one for page in PAGES.values() for one in documented_routes(page)}
    assert sorted(route for route in routes() if not any(describes(one, route) for one in mentions)) == []


def resolves(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


@every_page
def test_each_python_name_exists_and_each_example_calls_it_rightly(page):
    examples = [ast.parse(text) for language, text in page.blocks if language == "python"]
    code = [*map(ast.unparse, examples), *(span for spans in page.spans for span in spans)]
    names = {name for text in code for name in re.findall(r"(?<![\w./-])isowarp(?:_[a-z]+)?(?:\.\w+)+", text)}
    for node in (node for example in examples for node in ast.walk(example)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("isowarp"):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        if isinstance(node, ast.Call) and (called := ast.unparse(node.func)) in names:
            inspect.signature(pkgutil.resolve_name(called)).bind(*node.args, **{one.arg: one for one in node.keywords})
    assert [name for name in names if not name.startswith(NOT_MODULES) and not resolves(name)] == []


def test_the_library_reference_has_every_public_name_with_real_arguments():
    spans = {span for spans in PAGES[DOCS / "library.md"].spans for span in spans}
    assert set(isowarp.__all__) - {span.partition("(")[0] for span in spans} == set()
    for name, listed in (
        found.groups() for span in spans - {"save(folder)"} if (found := re.fullmatch(r"(\w+)\((.*)\)", span))
    ):
        shown, real = re.findall(r"\w+", listed), inspect.signature(getattr(isowarp, name)).parameters
        assert shown == [one for one in real if one in shown], name


@every_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    def leads_somewhere(link):
        name, _, anchor = unquote(link).partition("#")
        path = (page.path.parent / name).resolve() if name else page.path
        return path.exists() and (not anchor or anchor in PAGES.get(path, Page(path)).anchors)

    assert [link for link in page.links if "://" not in link and not leads_somewhere(link)] == []


def test_the_index_has_every_page():
    linked = {DOCS / link for link in PAGES[DOCS / "README.md"].links}
    assert set(DOCS.glob("*.md")) - linked == {DOCS / "README.md"}
